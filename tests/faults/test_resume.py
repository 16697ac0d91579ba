import asyncio
import contextlib
import json
import os
import resource
import signal
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from support.project import wait_until
from support.servers import judge_config, judged_reply, verdict

from passbar import limits
from passbar.journal import Journal, Started, read_facts

# It answers at once, but for "stuck" while the file `hold` exists.
AGENT = """
import os, re, subprocess, time
def reply(text):
    with open("calls", "a") as log:
        log.write(text + "\\n")
    if text == "stuck" and os.path.exists("hold"):
        child = subprocess.Popen(["sleep", "600"])
        open("pids.tmp", "w").write(f"{os.getpid()} {child.pid}")
        os.rename("pids.tmp", "pids")
        if os.environ.get("HOLD_THE_INTERPRETER"):
            re.match("(a+)+$", "a" * 60 + "!")
        time.sleep(600)
    return {"text": text, "usage": {"input_tokens": 6, "output_tokens": 4}}
"""
WORDS = ["one", "two", "stuck", "four"]


def cases(words=WORDS, check="contains"):
    return [{"name": word, "input": word, "expect": {check: word}} for word in words]


def calls(project):
    return project.read("calls").split()


def is_running(pid):
    with contextlib.suppress(OSError):
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not (stat.exists() and stat.read_text().rpartition(") ")[2].startswith("Z"))
    return False


def stop_in_mid_run(project, how, *flags, **options):
    project.write("hold", "")
    process = project.start("eval", "--concurrency", "1", "--out", "out.json", *flags, **options)
    wait_until((project.root / "pids").exists)
    process.send_signal(how)
    done = project.finish(process)
    wait_until(lambda: not any(is_running(int(pid)) for pid in project.read("pids").split()))
    (project.root / "hold").unlink()
    return done


@pytest.fixture(autouse=True)
def suite(project):
    project.agent(AGENT)
    project.cases(*cases())


@pytest.mark.parametrize(
    ("how", "env"),
    [(signal.SIGINT, {}), (signal.SIGTERM, {}), (signal.SIGINT, {"HOLD_THE_INTERPRETER": "1"})],
)
def test_an_interrupt_writes_the_results_so_far_and_the_run_resumes(project, how, env):
    assert stop_in_mid_run(project, how, "--no-fail", env=env).code == 130
    saved = json.loads(project.read("out.json"))
    assert (saved["finished"], saved["gate"]["passed"]) == (False, False)
    assert (saved["summary"]["passed"], saved["summary"]["unfinished"]) == (2, 2)
    assert project.run("eval", "--baseline", "out.json").code == 2
    assert project.run("eval", "--resume").code == 0
    assert calls(project) == ["one", "two", "stuck", "stuck", "four"]
    assert json.loads(project.read("out.json"))["summary"]["passed"] == 4
    assert project.run("eval", "--resume").code == 2


@pytest.mark.parametrize("env", [{}, {"HOLD_THE_INTERPRETER": "1"}])
def test_kill_9_and_a_torn_line_leave_no_child_and_repeat_no_trial(project, env):
    stop_in_mid_run(project, signal.SIGKILL, "--repeat", "2", "one", "stuck", env=env)
    assert not (project.root / "out.json").exists()
    [journal] = project.root.glob(".passbar/runs/*.jsonl")
    with journal.open("ab") as file:
        file.write(b'["scored","stuck",0,"caf\xc3')
    done = project.eval("--resume")
    assert done.statuses == {"one": "pass", "stuck": "pass"}
    assert calls(project) == ["one", "one", "stuck", "stuck", "stuck"]
    assert [trial.get("reruns", 0) for trial in done.cases["stuck"]["trials"]] == [1, 0]


def test_a_saved_reply_is_judged_without_asking_the_agent_again(project, serve):
    async def judge(seen):
        await asyncio.sleep(600 if (project.root / "hold").exists() and judged_reply(seen) == "two" else 0)
        return verdict(True)

    project.agent(AGENT, target=judge_config(serve(judge)))
    project.cases(*cases(check="judge"))
    stop_in_mid_run(project, signal.SIGKILL)
    assert project.eval("--resume").code == 0
    assert calls(project) == ["one", "two", "stuck", "stuck", "four"]


def test_resume_passes_off_no_old_reply_as_new(project):
    stop_in_mid_run(project, signal.SIGKILL)
    one, two, *rest = cases()
    project.cases(one | {"input": "one more"}, two | {"expect": {"contains": "absent"}}, *rest)
    project.write("agent.py", AGENT + "# edited\n")
    refused = project.run("eval", "--resume")
    assert refused.code == 2 and "has changed since the unfinished run" in refused.err
    project.write("agent.py", AGENT)
    assert list(project.eval("--resume").statuses.values()) == ["pass", "fail", "pass", "pass"]
    assert calls(project)[3:] == ["one", "more", "stuck", "four"]


OWN_RUN = """
from passbar import contains, define_eval
def run(ctx):
    return ctx.run_agent("first").text + ctx.run_agent("second").text
own = define_eval("own", "x", [contains(%r)], run=run)
"""


def test_an_eval_with_its_own_run_resumes_and_rescores(project):
    project.write("evals/a.py", OWN_RUN % "firstsecond")
    stop_in_mid_run(project, signal.SIGKILL)
    assert project.eval("--resume").statuses["own"] == "pass"
    project.write("evals/a.py", OWN_RUN % "third")
    assert project.run("rescore", "--json").statuses["own"] == "fail"
    assert calls(project).count("first") == 1


def test_rescore_applies_todays_checks_and_refuses_what_was_not_recorded(project):
    project.run("eval", "--out", "run.json")
    one, two, stuck, four = cases()
    changed = [one | {"expect": {"equals": "x"}}, two | {"input": "2"}, stuck | {"name": "renamed"}, four]
    project.cases(*changed, *cases(["new"]))
    project.write("agent.py", "raise SystemExit")
    for source in ([], ["run.json"]):
        done = project.run("rescore", *source, "--json")
        assert done.code == 1
        assert done.statuses == {
            "one": "fail",
            "two": "error",
            "renamed": "pass",
            "four": "pass",
            "new": "error",
        }
        assert "its input has changed" in done.trial("two")["error"]["message"]


def test_rescoring_a_filtered_run_keeps_to_its_cases_and_an_unfinished_one_is_not_green(project):
    project.run("eval", "one")
    assert project.run("rescore", "--json").statuses == {"one": "pass"}
    project.run("eval", "one", "--repeat", "3", "--budget-calls", "2")
    assert project.run("rescore").code == 1


def test_show_and_rescore_say_when_a_later_run_was_killed(project):
    project.run("eval")
    stop_in_mid_run(project, signal.SIGKILL)
    assert all("is unfinished, and is not used here" in project.run(name).out for name in ("show", "rescore"))


def test_a_full_disk_stops_the_run_and_leaves_no_half_file(project):
    words = [f"word{n}" for n in range(100)]
    project.cases(*cases(words))
    project.write("out.json", "earlier")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    done = project.run("eval", "--out", "out.json", "--concurrency", "1", preexec_fn=small_disk)
    assert done.code != 0 and "File too large" in done.text
    assert project.read("out.json") == "earlier" and not list(project.root.glob("**/*.tmp"))
    assert len(calls(project)) < 50
    assert project.eval("--resume").data["summary"]["passed"] == 100
    assert len(calls(project)) <= 102


def test_two_runs_at_once_and_resume_leaves_a_live_run_alone(project):
    project.write("hold", "")
    first = project.start("eval", "--timeout", "600")
    wait_until((project.root / "pids").exists)
    assert project.run("eval", "one", "two").code == 0
    assert project.run("eval", "--resume").code == 2
    assert first.poll() is None


def test_a_project_that_cannot_be_written_to_still_runs_resumes_and_shows(project, tmp_path):
    # Permissions don't bind root, but a file in the folder's place does.
    project.write(".passbar", "")
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert project.run("eval", "--budget-calls", "2", env=env).code == 1
    assert project.run("eval", "--resume", env=env).code == 0
    assert len(calls(project)) == 4 and "4/4 passed" in project.run("show", env=env).out


def test_old_runs_are_pruned_and_the_folder_ignores_itself(project):
    for number in range(limits.KEPT_RUNS + 5):
        project.write(f".passbar/runs/20200101-000000-{number:07}.jsonl", "")
        project.write(f".passbar/runs/20200101-000000-{number:07}.json", "")
    project.run("eval")
    assert len(list(project.root.glob(".passbar/runs/*"))) == 2 * limits.KEPT_RUNS
    assert project.read(".passbar/.gitignore") == "*\n"


@pytest.mark.parametrize(("flag", "amount", "made"), [("--budget-calls", 3, 3), ("--budget-tokens", 15, 2)])
def test_a_budget_stops_the_run_resumable_and_not_green(project, flag, amount, made):
    done = project.eval(flag, amount, "--concurrency", "1", "--no-fail")
    assert done.code == 1 and flag in done.data["gate"]["reasons"][0] and len(calls(project)) == made
    done = project.run("eval", "--resume")
    assert done.code == 0 and "agent: 4 calls, 40 tokens" in done.out and len(calls(project)) == 4


def test_a_budget_that_is_just_enough_is_green_and_cuts_no_conversation_short(project):
    project.cases(*({"input": ["a", "b", f"c{n}"], "expect": {"contains": "c"}} for n in range(3)))
    assert project.run("eval", "--budget-calls", "8").code == 1 and len(calls(project)) == 6
    assert project.run("eval", "--budget-calls", "9").code == 0


def test_a_token_budget_is_refused_where_usage_is_unknown(project):
    project.agent()
    done = project.eval("--budget-tokens", "1000")
    assert done.code == 2 and "reports no usage" in done.envelope["error"]["message"]


def test_max_time_ends_a_stuck_run(project):
    project.write("hold", "")
    done = project.eval("--max-time", "1", "--timeout", "600")
    assert done.code == 1 and done.data["stopped"]["message"] == "--max-time 1 is up"


@pytest.mark.parametrize(
    ("status", "error", "said"),
    [
        (401, {"message": "Incorrect API key"}, "key was refused"),
        (404, {"code": "model_not_found", "message": "no"}, "was not found"),
        (429, {"type": "insufficient_quota", "message": "no"}, "quota is spent"),
        (200, {}, "never worked"),
    ],
)
def test_a_broken_judge_is_said_once_found_early_and_loses_no_reply(project, serve, status, error, said):
    mended = []
    server = serve(
        lambda seen: verdict(True) if mended else web.json_response({"error": error}, status=status)
    )
    project.agent(AGENT, target=judge_config(server))
    project.cases(*cases([f"plain{n}" for n in range(50)]), *cases([f"word{n}" for n in range(100)], "judge"))
    done = project.run("eval", "--no-fail")
    assert done.code == 1 and done.text.count(said) == 1
    assert len([word for word in calls(project) if word.startswith("word")]) < 30
    first = project.run("show", "--json").trial("word0")
    assert (first["error"]["source"], first["turns"][0]["reply"]) == ("judge", "word0")
    mended.append(True)
    assert project.eval("--resume").data["summary"]["passed"] == len(calls(project)) == 150


def test_an_agents_bad_key_stops_the_run_and_a_new_key_resumes_it(project, serve):
    def agent(seen):
        return {"text": "word"} if seen.headers["X-Key"] == "the-right-key" else web.Response(status=401)

    server = serve(agent)
    project.write(
        "passbar.toml", f'[targets.a]\ntype = "http"\nurl = "{server.url}"\nheaders.X-Key = "${{KEY}}"'
    )
    project.cases(*({"input": f"m{n}", "expect": {"contains": "word"}} for n in range(50)))
    done = project.run("eval", env={"KEY": "the-wrong-key"})
    assert done.code == 1 and done.text.count("401") == 1 and len(server.requests) <= 4
    assert project.run("eval", "--resume", env={"KEY": "the-right-key"}).code == 0


@given(st.lists(st.text(), max_size=5), st.integers(0, 200), st.binary(max_size=20))
def test_any_prefix_of_a_journal_reads_as_a_prefix_and_can_be_added_to(tmp_path_factory, names, cut, junk):
    path = tmp_path_factory.mktemp("journal") / "run.jsonl"

    def write(facts):
        journal = Journal(path)
        for fact in facts:
            journal.append(fact)
        journal.close()

    facts, last = (
        [Started(name, number, False) for number, name in enumerate(names)],
        Started("last", 0, True),
    )
    write(facts)
    kept = path.read_bytes()[:cut]
    path.write_bytes(kept + b"\0" + junk)
    write([last])
    assert list(read_facts(path)) == [*facts[: kept.count(b"\n")], last]


@pytest.mark.parametrize("edited", ["brain.py", "prompts/system.txt"])
def test_resume_notices_code_imported_late_and_prompts_but_not_a_mended_judge(project, edited):
    source = "def reply(text):\n    import brain\n    return text + open('prompts/system.txt').read()\n"
    project.agent(source, target='[judge]\npython = "judge.py:answer"')
    files = {"brain.py": "", "prompts/system.txt": "", "judge.py": "answer = lambda messages: 'hm'"}
    for name, content in files.items():
        project.write(name, content)
    project.cases(*cases(check="judge"))
    project.run("eval", "--budget-calls", "4", "--concurrency", "1")
    project.write("judge.py", """answer = lambda messages: '{"verdict": "pass"}'""")
    project.write(edited, "# edited")
    refused = project.run("eval", "--resume")
    assert refused.code == 2 and f"({edited}) has changed" in refused.err
    project.write(edited, "")
    assert project.run("eval", "--resume").code == 0


def test_an_agents_own_signal_handler_cannot_turn_an_interrupt_green(project):
    handlers = "import signal, sys\nfor n in (2, 15):\n    signal.signal(n, lambda *_: sys.exit(0))\n"
    project.agent(AGENT + handlers)
    assert stop_in_mid_run(project, signal.SIGTERM).code == 130
    assert json.loads(project.read("out.json"))["summary"]["passed"] == 2


@pytest.mark.parametrize("who", ["agent", "judge"])
def test_a_service_that_fails_in_mid_run_stops_it_and_resume_ends_green(project, serve, who):
    mended = []

    def answer(seen):
        if len(server.requests) > 3 and not mended:
            return web.Response(status=401 if who == "agent" else 400)
        return {"text": "ok"} if who == "agent" else verdict(True)

    server = serve(answer)
    project.agent(AGENT, target=judge_config(server))
    check = {"equals": "ok"} if who == "agent" else {"judge": "Fine."}
    project.cases(*({"input": f"m{n}", "expect": check} for n in range(60)))
    done = project.eval(*(["--agent", server.url] if who == "agent" else []))
    assert done.data["stopped"]["source"] == who and len(server.requests) < 40
    mended.append(True)
    assert project.eval("--resume").data["summary"]["passed"] == 60


def test_cached_verdicts_take_nothing_from_a_budget(project, serve):
    project.agent(AGENT, target=judge_config(serve(lambda seen: verdict(True))))
    project.cases(*cases(check="judge"))
    assert [project.run("eval", "--budget-calls", budget).code for budget in (8, 5)] == [0, 0]


def test_a_setting_in_dotenv_is_part_of_the_agent(project):
    project.write(".env", "MODEL=one\nAPI_KEY=first-key")
    project.run("eval", "--budget-calls", "2")
    project.write(".env", "MODEL=two\nAPI_KEY=first-key")
    assert project.run("eval", "--resume").code == 2
    project.write(".env", "MODEL=one\nAPI_KEY=second-key")
    assert project.run("eval", "--resume").code == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_an_output_that_cannot_be_saved_leaves_the_run_red_and_resumable(project):
    done = project.run("eval", "--out", "/dev/full")
    assert done.code == 1 and "4/4 passed" in done.out and "cannot be written" in done.out
    assert project.run("eval", "--resume", "--out", "out.json").code == 0 and len(calls(project)) == 4


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs /proc")
def test_ctrl_z_suspends_the_engine_too(project):
    project.write("hold", "")
    process = project.start("eval")
    wait_until((project.root / "pids").exists)
    stat = Path(f"/proc/{project.read('pids').split()[0]}/stat")
    for sent, is_stopped in ((signal.SIGTSTP, True), (signal.SIGCONT, False)):
        process.send_signal(sent)
        for each in (stat, Path(f"/proc/{process.pid}/stat")):
            wait_until(lambda each=each, is_stopped=is_stopped: (") T " in each.read_text()) is is_stopped)
    assert process.poll() is None


def test_a_forbidden_call_after_its_turn_is_not_forgotten_by_resume(project):
    project.agent("""
        import asyncio, passbar
        @passbar.tool
        def refund():
            pass
        async def reply(text):
            if text == "one":
                asyncio.get_running_loop().call_later(0.3, refund)
            await asyncio.sleep(0.6 if text == "two" else 0)
            return text
    """)
    project.cases(*({"name": word, "input": word, "expect": {"noTool": "refund"}} for word in WORDS))
    project.run("eval", "--budget-calls", "2", "--concurrency", "1")
    assert project.run("eval", "--resume").code == 1
