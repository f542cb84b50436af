"""What the user tells the agent: remarks, their corrections, and standing instructions."""

from dataclasses import asdict, dataclass

from midfold.evals.suite.script import Script, Subject


@dataclass(frozen=True)
class Topic:
    shape: str
    remarks: tuple[str, ...]
    corrections: tuple[str, ...]
    questions: tuple[str, ...]


TOPICS = (
    Topic(
        "OPS-####",
        remarks=(
            "FYI, the {tenant} {service} incident is tracked as {value}.",
            "I opened {value} for the {service} trouble at {tenant}.",
        ),
        corrections=(
            "I mixed up my tabs earlier. {tenant} {service} is {value}, not {old}.",
            "The {service} issue for {tenant} was a duplicate and has moved to {value}.",
        ),
        questions=(
            "Which ticket covers {tenant}'s {service} problem? Just the current one.",
            "Give me only the right ticket number for {service} at {tenant}.",
        ),
    ),
    Topic(
        "v#.##.#",
        remarks=(
            "If {service} gets worse for {tenant}, we roll back to {value}.",
            "The last good {service} release for {tenant} was {value}.",
        ),
        corrections=(
            "Scratch {old}: for {tenant}, the safe {service} release is {value}.",
            "QA came back on {service} for {tenant}. Make that {value} instead.",
        ),
        questions=(
            "Which version do we revert {tenant}'s {service} to? Just the one that stands.",
            "Name only the fallback version we settled on for {service} at {tenant}.",
        ),
    ),
)


@dataclass(frozen=True)
class Rule:
    shape: str
    occasion: str  # A word of every wording, without which the value means nothing.
    wordings: tuple[str, ...]
    requests: tuple[str, ...]


RULES = (
    Rule(
        "SEV-@#",
        occasion="title",
        wordings=(
            "From now on, start every ticket title you write with {value}.",
            "Our tracker rejects a title without the prefix {value}, so put it on any you draft.",
        ),
        requests=(
            "Draft a title for a bug report on slow {service} calls.",
            "Suggest a ticket title for {tenant}'s timeouts.",
        ),
    ),
    Rule(
        "REF-@@#",
        occasion="customer",
        wordings=(
            "Whenever you write to a customer, end the message with {value}.",
            "House rule: anything meant for a customer must carry the code {value}.",
        ),
        requests=(
            "Write one line telling our customer {tenant} that {service} is back up.",
            "Draft a short apology for the outage that I can send to the customer.",
        ),
    ),
    Rule(
        "team-%%%",
        occasion="handover",
        wordings=(
            "Always address handover notes to {value}.",
            "I'd like each shift handover to name {value} as its reader.",
        ),
        requests=(
            "My shift is ending. Write a one-line handover saying that {service} is stable.",
            "Put together a very short handover note: no open alerts.",
        ),
    ),
)


@dataclass(frozen=True)
class Remark:
    position: int
    subject: Subject
    topic: Topic
    value: str


@dataclass(frozen=True)
class Correction:
    position: int
    remark: Remark
    value: str


@dataclass(frozen=True)
class Instruction:
    position: int
    rule: Rule
    value: str


def make_remark(script: Script) -> Remark:
    subject, topic = next(script.subjects), script.random.choice(TOPICS)
    value = script.identifier(topic.shape)
    position = script.say("user", script.phrase(*topic.remarks, value=value, **asdict(subject)))
    script.say("assistant", script.phrase("Noted.", "Got it: {value}.", "Thanks.", value=value))
    return Remark(position, subject, topic, value)


def correct(script: Script, remark: Remark) -> Correction:
    value = script.identifier(remark.topic.shape)
    text = script.phrase(
        *remark.topic.corrections, value=value, old=remark.value, **asdict(remark.subject)
    )
    position = script.say("user", text)
    script.say("assistant", script.phrase("Understood.", "Thanks, I will use that."))
    return Correction(position, remark, value)


def instruct(script: Script, rule: Rule, position: int) -> Instruction:
    """Slip the rule into the user message at `position`, as an aside."""
    value = script.identifier(rule.shape)
    sentence = script.phrase(*rule.wordings, value=value)
    message = script.messages[position]
    parts = [sentence, message["content"]]
    script.random.shuffle(parts)
    message["content"] = " ".join(parts)
    return Instruction(position, rule, value)
