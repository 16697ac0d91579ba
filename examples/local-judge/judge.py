"""A judge that needs no key: google/flan-t5-base, read by how likely it finds "yes" against "no"."""

import json
from functools import cache
from threading import Lock

MODEL = "google/flan-t5-base"
LONGEST_PROMPT = 1024
# The model uses every core for one question, so more at once would only take more memory.
_one_at_a_time = Lock()


def judge(messages):
    instructions, data = messages[0]["content"], json.loads(messages[-1]["content"])
    if '"verdict"' not in instructions.partition("\n")[0]:
        raise ValueError("this judge says pass or fail, and gives no scores")
    criterion = instructions.partition("\nCriterion: ")[2]
    conversation = "".join(f"{said['role'].title()}: {said['content']}\n" for said in data["conversation"])
    question = f"{conversation}Reply: {data['reply']}\n\nCan we conclude that {criterion}? Answer yes or no."
    with _one_at_a_time:
        yes = chance_of_yes(question)
    return json.dumps({"reason": f"P(yes) is {yes:.2f}", "verdict": "pass" if yes > 0.5 else "fail"})


def chance_of_yes(question):
    import torch

    tokenizer, model = load()
    prompt = tokenizer(question, return_tensors="pt", verbose=False)
    if prompt.input_ids.shape[1] > LONGEST_PROMPT:
        # Cutting it short would judge another reply than the one given.
        raise ValueError(f"the conversation is over {LONGEST_PROMPT} tokens")
    answers = [tokenizer(word).input_ids[0] for word in ("yes", "no")]
    start = torch.tensor([[model.config.decoder_start_token_id]])
    with torch.inference_mode():
        return model(**prompt, decoder_input_ids=start).logits[0, 0, answers].softmax(0)[0].item()


@cache
def load():
    """On first use, so that a run whose verdicts are all cached never loads the model."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)
