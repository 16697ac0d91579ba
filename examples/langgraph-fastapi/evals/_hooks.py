import json
from urllib.request import Request, urlopen

from database import query


def log_in():
    credentials = json.dumps({"user": "demo", "password": "demo"}).encode()
    request = Request("http://127.0.0.1:8323/login", credentials, {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)["access_token"]


def reset_orders(context):
    """Each case has an order of its own, and a lock that keeps its repeats from overlapping."""
    query("REPLACE INTO orders VALUES (?, ?)", context["order"], context["before"])


def order_ends_as_expected(run):
    ((status,),) = query("SELECT status FROM orders WHERE id = ?", run.context["order"])
    return status == run.context["after"], f"the order is {status} in the database"
