"""Takes a model's reasoning out of its text. Local servers leave it in, where a draft could pass for the answer."""

_MARKS = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
)
_MOST_BLOCKS = 100


def without_thinking(text: str) -> str:
    """Return what follows the leading blocks of reasoning: nothing, if the last one never ends."""
    if not _closing_mark(text):
        return _after_unopened_block(text)
    for _ in range(_MOST_BLOCKS):
        if not (closing := _closing_mark(text)):
            return text
        text = text.partition(closing)[2].lstrip()
    return ""


def _closing_mark(text: str) -> str:
    """Return the mark that would end the block with which the text starts, or ""."""
    start = text.lstrip()
    return next((closing for opening, closing in _MARKS if start.startswith(opening)), "")


def _after_unopened_block(text: str) -> str:
    """Return what follows a block of thinking that has only its closing mark.

    Some chat templates put the opening mark in the prompt. In a code block, the closing one is only
    quoted.
    """
    for opening, closing in _MARKS:
        before, _, after = text.partition(f"\n{closing}\n")
        if after.strip() and opening not in before and before.count("```") % 2 == 0:
            return after.lstrip()
    return text
