"""Route sentences by intent, turn away those of no known intent, and learn a new one from five.

pip install onnxruntime "tokenizers>=1" huggingface_hub
python examples/route_intents.py [SENTENCE ...]

The first run downloads the encoder all-MiniLM-L6-v2 (Apache 2.0, 90 MB) from Hugging Face. The
sentences below were written and labelled by a language model, so they show the method and are no
benchmark.
"""

import sys
from collections.abc import Sequence

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

from elmcore import OSELMClassifier

ENCODER = "Xenova/all-MiniLM-L6-v2"
UNKNOWN = "(out of scope)"
TRAINING = {
    "track order": [
        "Where is my package?",
        "Has my order shipped yet?",
        "When will the delivery arrive?",
        "I need the tracking number for my purchase",
        "My parcel is three days late",
        "What is the status of order 4417?",
        "The courier never showed up",
        "Is my shipment on its way?",
    ],
    "refund": [
        "I want my money back",
        "How do I return this jacket?",
        "The lamp came broken, please refund me",
        "Can I send these shoes back?",
        "I was charged twice and need one payment reversed",
        "What is your return policy?",
        "This is not what I ordered, I would like a refund",
        "Please reimburse me for the faulty kettle",
    ],
    "sign in": [
        "I forgot my password",
        "I can't log in to my account",
        "The reset link does not work",
        "My account has been locked",
        "How do I change my password?",
        "The verification code never reaches my phone",
        "It says my username is wrong",
        "I keep getting signed out",
    ],
    "opening hours": [
        "When do you open?",
        "Is the shop open on Sundays?",
        "What time does the store close tonight?",
        "Are you closed over the holidays?",
        "What are your business hours?",
        "How late can I come by on Friday?",
        "Is anyone in the store at eight in the morning?",
        "Do you shut for lunch?",
    ],
    "human agent": [
        "Let me talk to a person",
        "I want to speak with a manager",
        "Connect me to customer service",
        "Can somebody call me?",
        "I don't want to chat with a bot",
        "Transfer me to an operator",
        "Is there a real human I can reach?",
        "Put me through to your support team",
    ],
}
NEW = {
    "discount": [
        "Do you have any coupons?",
        "My promo code is not accepted",
        "Is there a student discount?",
        "Where do I enter a voucher?",
        "Are there any special offers this week?",
    ]
}
UNSEEN = {
    "track order": ["My headphones still haven't been delivered", "Can you locate my parcel?"],
    "refund": ["I'd like to return a blender", "When do I get my payment refunded?"],
    "sign in": ["The site rejects my login", "I lost access to my account"],
    "opening hours": ["Until when are you open on Saturday?", "What time do the doors open?"],
    "human agent": ["Get me a live representative", "I'd rather speak to someone from your staff"],
    "discount": ["Can I get a promotional code?", "Do pensioners get a discount?"],
    UNKNOWN: [
        "How tall is Mount Everest?",
        "Play some jazz",
        "Give me a recipe for lentil soup",
        "Who won the football match?",
    ],
}


class Encoder:
    """Gives each sentence the mean of its tokens' vectors, at unit length."""

    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_pretrained(ENCODER).compile()
        self.network = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))

    def __call__(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        return np.array([self._vector(sentence) for sentence in sentences])

    def _vector(self, sentence: str) -> NDArray[np.float32]:
        tokens = self.tokenizer.encode(sentence)
        ids, mask = np.array([tokens.ids], np.int64), np.array([tokens.attention_mask], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        total: NDArray[np.float32] = self.network.run(None, inputs)[0][mask > 0].sum(axis=0)
        return total / np.linalg.norm(total)


def labelled(groups: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    sentences = [sentence for group in groups.values() for sentence in group]
    return sentences, [intent for intent, group in groups.items() for _ in group]


def route(router: OSELMClassifier, vectors: NDArray[np.float32]) -> NDArray[np.str_]:
    """Scores are trained towards 1 for a sentence's intent and -1 for the others, so a best score
    below 0 says that no intent fits."""
    fits = router.decision_function(vectors).max(axis=1) > 0
    return np.where(fits, router.predict(vectors), UNKNOWN)


def show(title: str, router: OSELMClassifier, encode: Encoder) -> None:
    sentences, intents = labelled(UNSEEN)
    expected = np.where(np.isin(intents, router.classes_), intents, UNKNOWN)
    routed = route(router, encode(sentences))
    print(f"{title}: {np.sum(routed == expected)} of {len(sentences)} unseen sentences are right")
    for sentence, intent, truth in zip(sentences, routed, expected, strict=True):
        print(f"  {intent:15} {sentence}" + (f"  [should be {truth}]" if intent != truth else ""))


def main() -> None:
    encode = Encoder()
    sentences, intents = labelled(TRAINING)
    router = OSELMClassifier(random_state=0).fit(encode(sentences), intents)
    show("With five intents", router, encode)

    sentences, intents = labelled(NEW)
    router.partial_fit(encode(sentences), intents)
    show("After five sentences of a sixth", router, encode)

    for sentence in sys.argv[1:]:
        print(f"{sentence} -> {route(router, encode([sentence]))[0]}")


if __name__ == "__main__":
    main()
