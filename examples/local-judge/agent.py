"""A hotel's front desk, standing in for your agent."""

ANSWERS = {
    "park": "You can leave the car in our garage on Mill Street. It costs guests nothing.",
    "breakfast": "Breakfast is served from 7 to 10 in the Orangery.",
}


def reply(text: str) -> str:
    known = (answer for topic, answer in ANSWERS.items() if topic in text.lower())
    return next(known, "Let me ask a colleague.")
