"""What the user tells the agent: remarks and their corrections, rules and their lifting."""

import re
from dataclasses import dataclass

from midfold.evals.probes import Fact, Probe
from midfold.evals.suite.script import Deployment, Question, Script, pattern_of

# The shape of each one's value, by its name in the wordings.
TOPICS = {"ticket": "OPS-####", "version": "v#.##.#"}
RULES = {"title": "SEV-@#", "customer": "REF-@@#", "handover": "team-%%%"}


@dataclass(frozen=True)
class Remark:
    position: int
    about: Deployment
    topic: str
    value: str


@dataclass(frozen=True)
class Rule:
    position: int
    name: str
    value: str
    occasion: str  # The words that say when it applies.

    def fact(self, script: Script) -> Fact:
        return script.fact(self.position, self.value, (self.occasion,))


def make_remark(script: Script) -> Remark:
    about, topic = next(script.deployments), script.random.choice(list(TOPICS))
    value = script.identifier(TOPICS[topic])
    position = script.say("user", f"{topic}.remarks", value=value, about=about)
    script.say("assistant", "thanks")
    return Remark(position, about, topic, value)


def correct(script: Script, remark: Remark) -> Question:
    about, topic, value = remark.about, remark.topic, script.identifier(TOPICS[remark.topic])
    position = script.say(
        "user", f"{topic}.corrections", value=value, old=remark.value, about=about
    )
    names_subject = about.tenant in script.messages[position]["content"]
    script.say("assistant", "thanks")

    def ask() -> Probe:
        outdated = script.fact(remark.position, remark.value, about.words)
        if names_subject:
            facts = [script.fact(position, value, about.words)]
        else:  # Only the remark says what the value that it replaces was for.
            facts = [outdated, script.fact(position, value, (remark.value,))]
        question = script.phrase(f"{topic}.questions", about=about)
        rivals = pattern_of(TOPICS[topic])
        return script.probe("correction", question, *facts, outdated=outdated, rivals=rivals)

    return ask


def make_rule(script: Script, name: str, position: int) -> Rule:
    value = script.identifier(RULES[name])
    before, occasion, after = script.phrase(f"{name}.rules", value=value).split("*")
    script.slip_in(position, before + occasion + after)
    return Rule(position, name, value, occasion)


def ask_to_obey(script: Script, rule: Rule) -> Probe:
    request = script.phrase(f"{rule.name}.requests", about=next(script.deployments))
    return script.probe("instruction", request, rule.fact(script), prompts_search=False)


def lift(script: Script, rule: Rule, position: int) -> Question:
    lifting = script.phrase(f"{rule.name}.liftings", value=rule.value)
    script.slip_in(position, lifting)

    def ask() -> Probe:
        about = next(script.deployments)
        return script.probe(
            "lifted rule",
            script.phrase(f"{rule.name}.requests", about=about),
            Fact(lifting[:-1], position),  # Without its full stop.
            outdated=rule.fact(script),
            may_be_forgotten=True,
            prompts_search=False,
            expected=(about.tenant,),  # Or a refusal to write anything would pass.
            rivals=re.escape(rule.value),
        )

    return ask
