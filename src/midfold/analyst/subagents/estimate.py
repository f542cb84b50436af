"""What a job will cost, said before it starts."""

from dataclasses import dataclass

from genai_prices import Usage, calc_price

from midfold.models import OpenModel
from midfold.traces.wording import counted, dollars


@dataclass(frozen=True)
class Estimate:
    requests: int
    input_tokens: int
    output_tokens: int

    def price(self, model: OpenModel) -> float | None:
        """In dollars, at list prices. Priced by the request, since long prompts may cost more."""
        if not model.leaves_machine or not self.requests:
            return 0
        sent, received = self.input_tokens // self.requests, self.output_tokens // self.requests
        usage = Usage(input_tokens=sent, output_tokens=received)
        try:
            each = calc_price(usage, model.model.model_name, provider_id=model.model.system)
        except LookupError:
            return None
        return float(each.total_price) * self.requests

    def describe(self, model: OpenModel) -> str:
        price = self.price(model)
        cost = "its price is unknown" if price is None else dollars(price) if price else "free"
        return (
            f"About {counted(self.requests, 'request')} to {model.name}, with "
            f"{self.input_tokens:,} tokens in and {self.output_tokens:,} out: {cost}."
        )
