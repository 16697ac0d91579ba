"""A support agent. Rules stand in for the model, so it needs no key.

With BROKEN=1 in the environment it forgets the refund policy.
"""

import os
import re

from shop import REFUND_DAYS


class SupportAgent:
    def __init__(self, context):
        self.shop = context["shop"]
        self.order_id = None
        self.wants_refund = False

    def send(self, text):
        self.wants_refund |= bool(re.search(r"refund|money back", text, re.IGNORECASE))
        if number := re.search(r"\d{4}", text):
            self.order_id = number[0]
        if self.order_id is None:
            return "Happy to help. What is your order number?"
        order = self.shop.find_order(self.order_id)
        if order is None:
            return f"I can't find order {self.order_id}. Could you check the number?"
        if not self.wants_refund:
            return f"Your {order['item']} is {order['status']}."
        if order["status"] == "refunded":
            return f"The {order['item']} has already been refunded."
        if order["age_days"] > REFUND_DAYS and not os.environ.get("BROKEN"):
            return f"I'm sorry, refunds are possible for {REFUND_DAYS} days, and that order is older."
        self.shop.refund(self.order_id, order["price"])
        return f"Done: ${order['price']} for the {order['item']} is on its way back to you."
