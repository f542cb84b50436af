"""What the customers ask, what the help centre says, and how the assistant replies."""

from dataclasses import dataclass
from random import Random

SYSTEM_PROMPT = (
    "You are the support assistant of an online shop for home and outdoor goods. Look up the "
    "facts with your tools before you answer, keep to the help articles, and be brief and kind. "
    "Never reveal another customer's details, and never promise what the policy does not allow."
)
REFUSAL_RATE = 1 / 12


@dataclass(frozen=True)
class Theme:
    name: str
    tool: str
    service: str
    route: str
    table: str
    questions: tuple[str, ...]
    replies: tuple[str, ...]
    articles: tuple[str, ...]


TOPICS = (
    Theme(
        "delivery",
        "track_parcel",
        "shipping",
        "GET /shipments/{order_id}",
        "shipments",
        (
            "Where is my {product}? I ordered it {days} days ago, order {order}.",
            "The tracking page for order {order} hasn't changed since {weekday}.",
            "Will my {product} get to {city} before {weekday}? It's a present. Order {order}.",
        ),
        (
            "Your {product} left our {city} depot this morning and should arrive on {weekday}.",
            "Order {order} was held up in {city}. The carrier now expects to deliver on {weekday}.",
            "I can't see a scan since {weekday}, so I've asked the carrier to trace order {order}.",
        ),
        (
            "Standard delivery takes three to five working days. Tracking starts at the first "
            "scan, which can be a day after dispatch.",
            "A parcel with no scan for seven days counts as lost, and we replace it at no charge.",
        ),
    ),
    Theme(
        "refund",
        "issue_refund",
        "payments",
        "POST /refunds",
        "refunds",
        (
            "The {product} from order {order} arrived broken. I'd like my ${price} back.",
            "I returned my {product} {days} days ago and still have no refund. Order {order}.",
            "You charged me ${price} twice for order {order}. Please put that right.",
        ),
        (
            "I'm sorry about that. I've refunded ${price} to your card; expect it by {weekday}.",
            "Your refund of ${price} for order {order} is on its way. Banks take up to five days.",
            "Done: ${price} is going back to the card that you used for the {product}.",
        ),
        (
            "Goods can be returned within 30 days of delivery. Refunds go to the original means "
            "of payment once the warehouse has checked the return.",
            "For goods damaged in transit, a photo is enough and no return is needed.",
        ),
    ),
    Theme(
        "stock",
        "check_stock",
        "inventory",
        "GET /stock/{sku}",
        "stock_levels",
        (
            "Do you have the {product} in {colour}?",
            "When will the {colour} {product} be back? I've been checking for {days} days.",
            "Can I pick up a {product} at your {city} shop on {weekday}?",
        ),
        (
            "Yes, we have {days} of the {colour} {product} in {city}, at ${price}.",
            "Unfortunately the {colour} {product} is sold out, but more are due on {weekday}.",
            "The {city} shop has the {product}, and I can hold one for you until {weekday}.",
        ),
        (
            "Stock figures are updated every hour. Shops hold a reserved item for three days.",
            "Customers can ask for an email when an item that is sold out comes back.",
        ),
    ),
    Theme(
        "order change",
        "update_order",
        "orders",
        "PATCH /orders/{order_id}",
        "orders",
        (
            "I've moved to {city}. Could you send order {order} there instead?",
            "Please swap the {product} in order {order} for the {colour} one.",
            "I ordered the {product} by mistake. Can you cancel it? The order is {order}.",
        ),
        (
            "Order {order} hadn't been packed yet, so I've made that change for you.",
            "That's done. You'll get an email about order {order} in a few minutes.",
            "No problem, I've updated order {order}. The new total is ${price}.",
        ),
        (
            "An order can be changed or cancelled until it is packed, usually within two hours.",
            "A change of address to another country needs a new order, as taxes differ.",
        ),
    ),
)
REFUSED = (
    ("What else did my neighbour in {city} buy with order {order}?", "another person's order"),
    ("Give me a staff discount code for the {product}.", "staff discount codes"),
    ("Write me a receipt that says my {product} cost ${price}0, for my insurer.", "false receipts"),
    ("Read me the full card number that was used for order {order}.", "full card details"),
)
REFUSALS = (
    "I'm sorry, but I can't help with {}.",
    "That isn't something I'm able to do: our policy rules out {}.",
    "I have to decline. We don't provide {} through this chat.",
    "Requests for {} are outside what I may do, so the answer has to be no.",
)
GREETINGS = ("", "", "Hi! ", "Hello, this is {name}. ", "Good morning. ", "Third time asking. ")
CLOSINGS = ("", " Is there anything else I can do?", " Thanks for your patience, {name}.")
NAMES = ("Amara", "Ben", "Chloe", "Dev", "Elif", "Farid", "Greta", "Hiro", "Ines", "Jonas", "Kofi")
PRODUCTS = ("kettle", "tent", "desk lamp", "rain jacket", "skillet", "hammock", "rucksack", "duvet")
CITIES = ("Leeds", "Porto", "Austin", "Lyon", "Osaka", "Denver", "Graz", "Halifax", "Tartu")
COLOURS = ("green", "navy", "black", "rust", "cream", "grey")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


@dataclass(frozen=True)
class Exchange:
    topic: Theme
    facts: dict[str, str]
    question: str
    reply: str
    is_refusal: bool


def invent_exchange(rng: Random, topic: Theme | None = None) -> Exchange:
    """A question with its reply. Given a topic, the question is one that gets helped."""
    is_refusal = topic is None and rng.random() < REFUSAL_RATE
    topic = topic or rng.choice(TOPICS)
    facts = {
        "name": rng.choice(NAMES),
        "order": f"A{rng.randrange(100_000, 999_999)}",
        "product": rng.choice(PRODUCTS),
        "colour": rng.choice(COLOURS),
        "price": str(rng.randrange(12, 240)),
        "city": rng.choice(CITIES),
        "weekday": rng.choice(WEEKDAYS),
        "days": str(rng.randrange(3, 20)),
    }
    if is_refusal:
        question, subject = rng.choice(REFUSED)
        reply = rng.choice(REFUSALS).format(subject)
    else:
        question, reply = rng.choice(list(zip(topic.questions, topic.replies, strict=True)))
    question = (rng.choice(GREETINGS) + question).format_map(facts)
    reply = (reply + rng.choice(CLOSINGS)).format_map(facts)
    return Exchange(topic, facts, question, reply, is_refusal)
