"""Generates text with GPT-2, and prints the speed beside the same code on NumPy's `@`."""

import argparse
import statistics
import time

from gpt2 import DEFAULT_MODEL, Checkpoint, Gpt2, NumpyProducts, TilegemmProducts

import tilegemm as tg

ROUNDS = 3


def decode(model: Gpt2, prompt: list[int], count: int) -> tuple[list[int], float]:
    """The tokens, and how many came each second once the prompt had been read."""
    time.sleep(0.3)  # Lets the other library's threads go to sleep.
    stream = model.generate(prompt, count)
    tokens = [next(stream)]
    start = time.perf_counter()
    tokens += stream
    return tokens, (count - 1) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The fastest way to multiply two matrices is")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face name or a folder")
    parser.add_argument("--weights", choices=["float32", "float16", "q8_0"], default="q8_0")
    parser.add_argument("--device", default="cpu", help="cpu, vulkan or vulkan:N")
    parser.add_argument("--tokens", type=int, default=40)
    arguments = parser.parse_args()

    checkpoint = Checkpoint(arguments.model)
    prompt = checkpoint.tokenizer.encode(arguments.prompt).ids
    room = checkpoint.config["n_positions"] - len(prompt)
    if not prompt or not 2 <= arguments.tokens <= room:
        parser.error(f"give a prompt, and --tokens from 2 to the {max(room, 0)} that fit after it")
    try:
        ours = Gpt2(checkpoint, TilegemmProducts(arguments.weights, arguments.device))
    except (tg.DeviceError, ValueError) as error:
        parser.error(str(error))
    models = {
        f"tilegemm, {arguments.weights} on {arguments.device}": ours,
        "NumPy, float32": Gpt2(checkpoint, NumpyProducts()),
    }

    rounds = [
        [decode(model, prompt, arguments.tokens) for model in models.values()]
        for _ in range(ROUNDS)
    ]
    for name, runs in zip(models, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(rate for _, rate in runs):.1f} tokens a second")
        print(checkpoint.tokenizer.decode(prompt + runs[0][0]).strip(), end="\n\n")


if __name__ == "__main__":
    main()
