from typing import Annotated

import msgspec

from outrider.base.errors import ToolError
from outrider.core.results import Question
from outrider.core.tool import Call, Tool, description


class Option(msgspec.Struct):
    """How dsh and opencode spell an option."""

    label: str


class Asked(msgspec.Struct):
    question: str
    options: list[str | Option] = []


class Args(msgspec.Struct):
    questions: Annotated[list[Asked], msgspec.Meta(min_length=1, max_length=10)]


async def ask(call: Call, args: Args) -> str:
    questions = [
        Question(asked.question, [o if isinstance(o, str) else o.label for o in asked.options])
        for asked in args.questions
    ]
    answers = await call.session.user.ask(questions)
    if answers is None:
        raise ToolError(
            "Nobody is there to answer. Take the safest reading and state it, or end your turn "
            "with the question."
        )
    return "\n".join(
        f"{q.text} {a or '(no answer)'}" for q, a in zip(questions, answers, strict=False)
    )


ASK_USER_QUESTION = Tool(
    "ask_user_question", description(__file__), Args, ask, hint="questions:[{question,options}]"
)
