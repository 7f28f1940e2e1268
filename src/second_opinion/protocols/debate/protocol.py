"""Two seats take turns. What they agree on is tallied by code, and nobody picks a winner."""

from msgspec.structs import asdict, replace

from second_opinion.engine.material import prose
from second_opinion.engine.session import Session
from second_opinion.model.reply import Ask, Conversation, Failed
from second_opinion.model.result import opinion_of
from second_opinion.protocols.debate.prompts import prompt
from second_opinion.protocols.debate.reply import TURN, Move, after
from second_opinion.protocols.debate.result import DebateResult, Point, Speech, Style

ROLES: dict[Style, tuple[str, str]] = {
    "critic": ("proposer", "critic"),
    "opponents": ("advocate", "opponent"),
}


def debate(session: Session, question: str, opening: str, style: Style, turns: int) -> DebateResult:
    """Run the turns, stop at the first that fails, and tally the points."""
    transcript: list[Speech] = []
    points: list[Point] = []
    conversations: dict[str, Conversation] = {}

    def ask(turn: int) -> Ask[Move]:
        panelist = session.panel.panelists[(turn - 1) % 2]
        role = ROLES[style][(turn - 1) % 2]
        heard = transcript[-1].output if transcript else ""
        earlier = conversations.get(panelist.label)
        text = prompt(
            "" if earlier else opening,
            heard,
            points,
            seat=panelist.label,
            role=role,
            turn=turn,
            turns=turns,
        )
        return Ask(panelist, text, TURN, earlier)

    # The budget and a dry run take in both sides.
    session.begin([ask(1), ask(2)], reserve=turns - 2)
    for turn in range(1, turns + 1):
        (reply,) = session.run_round([ask(turn)])
        transcript.append(
            Speech(**asdict(opinion_of(reply)), turn=turn, role=ROLES[style][(turn - 1) % 2])
        )
        if isinstance(reply, Failed):
            break
        move = reply.value
        conversations[reply.label] = reply.conversation
        transcript[-1] = replace(transcript[-1], output=prose(session, move.argument, reply))
        move = replace(move, points=tuple(prose(session, each, reply) for each in move.points))
        points = after(
            points, replace(move, accept=(), withdraw=()) if reply.loss else move, reply.label, turn
        )
        if not move.tallied:
            session.notices.append(
                f"Turn {turn} listed no points, so its claims are in the transcript alone."
            )
    return DebateResult(
        mode="debate",
        question=question,
        style=style,
        turns=turns,
        complete=not transcript[-1].error_kind,
        transcript=tuple(transcript),
        agreements=tuple(each for each in points if each.status == "agreed"),
        open_points=tuple(each for each in points if each.status == "open"),
        withdrawn=tuple(each for each in points if each.status == "withdrawn"),
    )
