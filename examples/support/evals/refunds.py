from passbar import contains, create_scorer, define_eval, uses_tool

recorded = create_scorer(
    name="recorded",
    analyze=lambda run: run.context["shop"].orders["1002"]["status"],
    generate_score=lambda status: status == "refunded",
    generate_reason=lambda analysis: f"the order is {analysis}",
)

refunds = define_eval(
    name="records a refund",
    input="Refund order 1002, please.",
    scorers=[contains("kettle"), uses_tool("refund"), recorded],
)


def ask_twice(ctx):
    ctx.run_agent(ctx.input.prompt)
    return ctx.run_agent(ctx.input.prompt)


only_once = define_eval(
    name="refunds only once",
    input="Refund order 1002, please.",
    run=ask_twice,
    scorers=[contains("already been refunded")],
    expect={"noTool": "refund"},
)
