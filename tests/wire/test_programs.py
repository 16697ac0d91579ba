"""`start` and `command`: programs that passbar runs."""

import shlex
import signal
import socket
import sys

import pytest
from support.project import wait_until
from support.servers import free_port
from support.wire_runs import case, configure, error, turn

PYTHON = shlex.quote(sys.executable)
SERVER = """
    import json, os, pathlib, sys, time
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        probes = 0

        def do_GET(self):
            Handler.probes += 1
            pathlib.Path("probes").write_text(str(Handler.probes))
            self.send_response(200 if Handler.probes > 2 else 503)
            self.end_headers()

        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            pathlib.Path("asked").touch()
            print("chatter " * 20_000)
            if text == "die":
                print("out of memory")
                os._exit(9)
            time.sleep(600 * (text == "hang"))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"text": os.environ.get("GREETING", "")}).encode())

    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.fixture
def port(project):
    number = free_port()
    project.write("server.py", SERVER)
    configure(
        project, "http", url=f"http://127.0.0.1:{number}", start=f"cd . && {PYTHON} server.py {number}; true"
    )
    return number


def is_open(number):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", number)) == 0


def test_the_server_runs_for_the_run_only(project, port):
    project.write(".env", "GREETING=hello")
    project.cases(case("a"), case("b"))
    assert project.run("eval", "--dry-run").code == 0
    done = project.eval(cwd="evals")
    assert (done.code, turn(done, "b")["reply"], is_open(port)) == (0, "hello", False), done


def test_the_server_ends_when_passbar_is_killed(project, port):
    project.cases(case("hang"))
    process = project.start("eval")
    wait_until((project.root / "asked").exists)
    process.kill()
    wait_until(lambda: not is_open(port))


def test_an_interrupt_while_it_starts_ends_it(project, port):
    start = f"{PYTHON} server.py {port}"
    configure(project, "http", url=f"http://127.0.0.1:{free_port()}", start=start)
    project.cases(case("a"))
    process = project.start("eval")
    wait_until(lambda: is_open(port))
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130
    wait_until(lambda: not is_open(port))


def test_a_busy_port_is_an_error_unless_reused(project, serve):
    server = serve(lambda seen: {"text": "old code"})
    project.cases(case("a"))
    configure(project, "http", url=server.url, start="touch started")
    done = project.run("eval", "--no-fail")
    assert (done.code, server.requests) == (1, [])
    assert "already in use" in done.text and "reuse = true" in done.text
    configure(project, "http", url=server.url, start="touch started", reuse=True)
    assert (project.eval().code, (project.root / "started").exists()) == (0, False)


@pytest.mark.parametrize("code", [0, 3])
def test_a_server_that_ends_while_starting_says_why_once(project, code):
    start = f"echo no database at $DB_PASSWORD >&2; exit {code}"
    configure(project, "http", url=f"http://127.0.0.1:{free_port()}", start=start)
    project.cases(case("a"), case("b"))
    done = project.run("eval", "--no-fail", env={"DB_PASSWORD": "hunter2hunter2"})
    assert (done.code, done.text.count("no database at [redacted]")) == (1, 1), done
    assert f"exit code {code}" in done.text


def test_a_server_that_ends_during_the_run_says_why(project, port):
    project.cases(case("a"), case("die"), case("b"), case("c"))
    done = project.run("eval", "--concurrency", 1)
    assert (done.code, done.text.count("out of memory")) == (1, 1), done


def test_ready_lets_any_target_start_a_server(project, port):
    start = f'start = "{PYTHON} server.py {port}"\n'
    project.cases(case("a", expect={"equals": "3"}))
    agent = "def reply(text):\n    return open('probes').read()"
    project.agent(agent, start)
    assert "has no port to wait for" in project.run("eval").err
    project.agent(agent, f'{start}ready = "http://127.0.0.1:{port}/health"')
    assert project.eval().code == 0


PROGRAM = """
    import json, os, subprocess, sys, time
    for line in sys.stdin:
        text = json.loads(line)["input"]
        if text == "crash":
            sys.exit("KeyError in the handler")
        if text == "hang":
            subprocess.run([sys.executable, "server.py", sys.argv[1]])
        while text == "flood":
            sys.stdout.write("x" * 65536)
        print("a log line " * 9000, file=sys.stderr)
        answer = json.dumps({"text": str(os.getpid())})
        before = {"print": "debug", "twice": answer}.get(text, "")
        os.write(1, f"{before}\\n{answer}\\r\\n".encode())
"""


def use_program(project, *arguments, **keys):
    project.write("program.py", PROGRAM)
    configure(project, "command", command=[sys.executable, "-S", "program.py", *map(str, arguments)], **keys)


def test_each_conversation_has_its_own_process_and_its_own_trouble(project):
    use_program(project)
    project.cases(case("a", "one", "two" * 100_000), *map(case, ["b", "crash", "twice", "flood"]))
    done = project.eval()
    assert turn(done, "a", 0)["reply"] == turn(done, "a")["reply"] != turn(done, "b")["reply"]
    assert "(exit code 1); its last output:\n  KeyError in the handler" in error(done, "crash")
    assert "a spare line" in error(done, "twice")
    assert "over the limit" in error(done, "flood")


def test_keep_alive_reuses_a_process_until_it_is_out_of_step(project):
    use_program(project, keep_alive=True)
    project.cases(*map(case, ["a", "b", "print", "c"]))
    done = project.eval("--concurrency", 1)
    assert turn(done, "a")["reply"] == turn(done, "b")["reply"] != turn(done, "c")["reply"]
    assert "logs belong on standard error" in error(done, "print")


def test_a_timeout_ends_the_program_and_its_children(project, port):
    use_program(project, port)
    project.cases(case("hang"))
    assert "timed out" in error(project.eval("--timeout", 1), "hang")
    wait_until(lambda: not is_open(port))


@pytest.mark.parametrize("command", [["./no-such-program"], [sys.executable, "no-such-program.py"]])
def test_a_program_that_cannot_start_cannot_be_reached(project, command):
    configure(project, "command", command=command)
    project.cases(*(case(f"c{n}") for n in range(9)))
    done = project.run("eval", "--no-fail")
    assert (done.code, done.text.count("cannot be reached"), done.text.count("No such file")) == (1, 1, 1), (
        done
    )


def test_a_crash_on_the_first_request_is_that_cases_own(project):
    use_program(project)
    project.cases(case("crash"), case("a"))
    assert project.eval("--concurrency", 1).statuses == {"crash": "error", "a": "pass"}


def test_a_program_gets_the_exporters_address_and_a_traceparent(project):
    program = """
        import json, os, sys, urllib.request
        _, trace, parent, _ = json.loads(input())["traceparent"].split("-")
        named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in named.items()]
        span = {"traceId": trace, "spanId": "1" * 16, "parentSpanId": parent, "attributes": attributes}
        body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
        url = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"}))
        print('{"text": "done"}')
    """
    project.write("program.py", program)
    configure(project, "command", command=[sys.executable, "program.py"], traces="otlp", trace_wait=0.05)
    project.cases(case("a", expect={"tool": "refund"}))
    assert project.eval().statuses == {"a": "pass"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells when a pipe has been read")
def test_a_programs_start_up_is_not_the_turns_time(project):
    script = """sleep $0; read line; sleep $1; echo '{"text": "ok"}'"""
    project.cases(case("a", expect={"maxMs": 900}))
    for waits, status in ((["1", "0"], "pass"), (["0", "1"], "fail")):
        configure(project, "command", command=["sh", "-c", script, *waits])
        assert project.eval().statuses == {"a": status}
    configure(project, "command", command=["sleep", "600"])
    assert "timed out" in error(project.eval("--timeout", 0.2), "a")
