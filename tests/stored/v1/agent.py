def reply(messages):
    call = {"name": "refund", "arguments": {"order": 7}, "result": "done"}
    return {"text": '"Refunded"', "tool_calls": [call], "usage": {"input_tokens": 2, "output_tokens": 1}}


def judge(messages):
    return '{"reason": "fine", "verdict": "pass", "score": 1}'
