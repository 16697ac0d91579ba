from passbar import create_scorer, define_eval, llm_judge

short = create_scorer("short", lambda run: len(run.text) < 20)
own = define_eval("own", "Refund", [short, llm_judge("warmth")], run=lambda ctx: ctx.run_agent("Refund"))
