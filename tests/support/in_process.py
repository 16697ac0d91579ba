"""`passbar.evaluate`, read as the command's results are, so that a framework is imported only once."""

import json
from contextlib import chdir

import msgspec

import passbar
from support.project import Done


def evaluated(project, *cases, agent=None, **settings):
    with chdir(project.root):
        results = passbar.evaluate(list(cases), agent=agent, **settings)
    return Done(int(not results.gate.passed), json.dumps({"data": msgspec.to_builtins(results)}), "")


def names(done, name, index=-1):
    """The turn's tools in order, or None if they are unknown."""
    calls = done.trial(name)["turns"][index]["toolCalls"]
    return calls and [call["name"] for call in calls]
