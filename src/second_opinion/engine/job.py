"""The name under which `material` still imports the session."""

from second_opinion.engine.session import Session

Job = Session
