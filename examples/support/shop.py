"""The shop's data, and the tools that the agent uses on it."""

import passbar

REFUND_DAYS = 30


class Shop:
    def __init__(self):
        self.orders = {
            "1001": {"item": "desk lamp", "price": 39, "status": "shipped", "age_days": 2},
            "1002": {"item": "kettle", "price": 25, "status": "delivered", "age_days": 9},
            "1003": {"item": "armchair", "price": 410, "status": "delivered", "age_days": 74},
        }

    @passbar.tool
    def find_order(self, order_id):
        return self.orders.get(order_id)

    @passbar.tool
    def refund(self, order_id, amount):
        self.orders[order_id]["status"] = "refunded"
        return f"refunded ${amount}"


def open_shop():
    """Each trial gets a shop of its own, in its context."""
    return {"shop": Shop()}
