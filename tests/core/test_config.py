import pytest

CASE = {"name": "a", "input": "hi", "expect": {"contains": "hi"}}
TARGET = '[targets.main]\ntype = "python"\nagent = "agent.py:reply"\n'


@pytest.fixture(autouse=True)
def suite(project):
    project.agent()
    project.cases(CASE)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            "\nconcurency = 2\n" + TARGET,
            "passbar.toml:2: unknown key concurency\n  hint: did you mean concurrency?",
        ),
        (TARGET + "setpu = 'x.py:y'", "passbar.toml:4: unknown key targets.main.setpu"),
        (TARGET + "[judge]\nmodle = 'x'", "passbar.toml:5: unknown key judge.modle"),
        (TARGET + "[always]\nnotContain = 'x'", "passbar.toml:5: unknown check always.notContain"),
        (TARGET + "[jugde]\nmodel = 'x'", "did you mean judge"),
        ('timeout = "soon"\n' + TARGET, "passbar.toml:1: timeout must be a number, not 'soon'"),
        (TARGET.replace("python", "pyton"), "passbar.toml:2: targets.main.type cannot be 'pyton'"),
        (TARGET + TARGET.replace("main", "other"), "there are several targets: main, other"),
        ("target = “main”", "passbar.toml:1: is not valid TOML"),
        ('[targets.a]\ntype = "http"\nurl = "${NOT_SET}"', "passbar.toml:3: ${NOT_SET} is not set"),
        ("", "there is no agent to run the cases against"),
    ],
)
def test_a_bad_config_is_named_with_its_line(project, config, message):
    project.write("passbar.toml", config.encode())
    done = project.run("eval")
    assert done.code == 2 and message in done.err


def test_pyproject_is_found_from_below_and_an_unused_target_may_lack_its_variables(project):
    (project.root / "passbar.toml").unlink()
    unused = '[tool.passbar.targets.live]\ntype = "http"\nurl = "${NOT_SET}"\n'
    dev = TARGET.replace("targets.main", "tool.passbar.targets.dev")
    project.write("pyproject.toml", '[tool.passbar]\ntarget = "live"\nout = "out.json"\n' + unused + dev)
    project.write("sub/pyproject.toml", '[project]\nname = "other"\n')
    assert project.eval("--local", cwd="sub").data["target"] == "dev"
    assert (project.root / "out.json").exists()


def test_flags_beat_the_config(project):
    project.agent(config="repeat = 3")
    assert [project.eval(*flags).data["summary"]["trials"] for flags in ([], ["--repeat", "2"])] == [3, 2]


def test_the_agent_sees_dotenv_and_the_environment_wins(project):
    project.agent("import os\ndef reply(text):\n    return os.environ['ONE'] + os.environ['TWO']\n")
    project.write(".env", b"\xef\xbb\xbfONE=h\r\n# a comment\r\nexport TWO='x'\r\n")
    assert project.eval(env={"TWO": "i"}).trial("a")["turns"][0]["reply"] == "hi"


def test_a_dotenv_line_that_cannot_be_read_is_an_error_that_does_not_quote_it(project):
    project.write(".env", "A=1\n\nAPI_KEY: hunter2hunter2\n")
    done = project.run("eval")
    assert done.code == 2 and ".env:3: cannot be read" in done.err and "hunter2" not in done.text


def test_always_in_the_config_applies_to_every_turn_of_every_case(project):
    project.agent(target='[always]\nnotContains = "secret"')
    project.cases(CASE, {"name": "b", "input": ["secret", "hi"], "expect": {"contains": "hi"}})
    assert project.eval().statuses == {"a": "pass", "b": "fail"}


def test_text_that_the_locale_cannot_decode_crashes_nothing(project):
    project.write(".env", "GREETING=café")
    project.cases(CASE | {"name": "b"}, file="evals/café.jsonl")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert project.eval("evals/café.jsonl", "--out", "é.json", env=ascii_only).statuses == {"b": "pass"}
