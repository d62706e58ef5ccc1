"""Fine-tune bert-base-chinese into a model for `compress` to be measured on.

A quarter of the training split is held back, so that a budget can be judged on texts that the
model has not learnt by heart. The output folder gets the checkpoint, `trained_on.jsonl` and
`held_back.jsonl`. Runs in the environment of requirements/reference.lock; see docs/performance.md.
"""

import argparse
import json
import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import AutoTokenizer, BertModel, get_linear_schedule_with_warmup

HELD_BACK = 0.25
IGNORED = -100
Row = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    folder: str
    class_key: str
    epochs: int
    batch_size: int
    learning_rate: float
    most_texts: int | None = None


RECIPES = {
    "seq_cls": Recipe("tnews", "label", 3, 32, 4e-5),
    "slu": Recipe("nlpcc2018_slu", "intent", 4, 32, 5e-5),
}


class Model(nn.Module):
    def __init__(self, base: str, classes: int, tags: int) -> None:
        super().__init__()
        self.bert = BertModel.from_pretrained(base, dtype=torch.float32)
        self.dropout = nn.Dropout(0.1)
        hidden = self.bert.config.hidden_size
        self.intent_classifier = nn.Linear(hidden, classes)
        self.slot_classifier = nn.Linear(hidden, tags) if tags else None

    def forward(self, ids: Tensor, classes: Tensor, tags: Tensor) -> Tensor:
        states = self.bert(ids, attention_mask=ids != self.bert.config.pad_token_id)
        logits = self.intent_classifier(self.dropout(states.pooler_output))
        loss = nn.functional.cross_entropy(logits, classes)
        if self.slot_classifier:
            logits = self.slot_classifier(self.dropout(states.last_hidden_state))
            loss = loss + nn.functional.cross_entropy(logits.flatten(0, 1), tags.flatten())
        return loss


def split(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Copies of a text all fall on one side."""
    texts = sorted({row["text"] for row in rows})
    held = set(random.sample(texts, int(HELD_BACK * len(texts))))
    return [r for r in rows if r["text"] not in held], [r for r in rows if r["text"] in held]


def tag_targets(row: Row, offsets: list[tuple[int, int]], tags: list[str]) -> list[int]:
    by_character = [0] * len(row["text"])
    for span in row.get("slots", []):
        for index in range(span["start"], span["end"]):
            edge = "B" if index == span["start"] else "I"
            by_character[index] = tags.index(f"{edge}-{span['label']}")
    return [by_character[start] if end else IGNORED for start, end in offsets]


def save(model: Model, classes: list[str], tags: list[str], output: Path) -> None:
    config, weights = model.bert.config.to_dict(), model.state_dict()
    if tags:
        config |= {"architectures": ["JointBert"], "intent_labels": classes, "slot_labels": tags}
    else:
        config |= {
            "architectures": ["BertForSequenceClassification"],
            "id2label": dict(enumerate(classes)),
            "label2id": {name: index for index, name in enumerate(classes)},
        }
        weights = {name.removeprefix("intent_"): value for name, value in weights.items()}
    save_file({name: value.cpu() for name, value in weights.items()}, output / "model.safetensors")
    (output / "config.json").write_text(json.dumps(config, indent=2))


def fine_tune(recipe: Recipe, base: str, data: Path, output: Path) -> None:
    lines = (data / recipe.folder / "train.jsonl").read_text("utf-8").splitlines()
    every_row = list(map(json.loads, lines))
    classes = sorted({row[recipe.class_key] for row in every_row})
    slots = sorted({span["label"] for row in every_row for span in row.get("slots", [])})
    tags = ["O", *(f"{edge}-{slot}" for slot in slots for edge in "BI")] if slots else []
    rows, held_back = split(every_row)
    rows = random.sample(rows, min(len(rows), recipe.most_texts or len(rows)))
    output.mkdir(parents=True, exist_ok=True)
    for name, part in (("trained_on", rows), ("held_back", held_back)):
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in part)
        (output / f"{name}.jsonl").write_text(text, "utf-8")

    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.save_pretrained(output)
    encoded = tokenizer(
        [row["text"] for row in rows], truncation=True, max_length=128, return_offsets_mapping=True
    )
    examples = [
        (torch.tensor(ids), classes.index(row[recipe.class_key]), tag_targets(row, offsets, tags))
        for row, ids, offsets in zip(rows, encoded.input_ids, encoded.offset_mapping, strict=True)
    ]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Where a CPU lacks it, PyTorch emulates it at a tenth of fp32's speed.
    in_bf16 = device == "cuda" or "_bf16" in Path("/proc/cpuinfo").read_text()
    model = Model(base, len(classes), len(tags)).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), recipe.learning_rate, fused=True)
    starts = range(0, len(examples), recipe.batch_size)
    steps = recipe.epochs * len(starts)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    for epoch in range(recipe.epochs):
        # Texts of like length share a batch, so that little of it is padding.
        examples.sort(key=lambda example: len(example[0]) * random.uniform(0.75, 1.25))
        losses = []
        for start in random.sample(starts, len(starts)):
            ids, class_targets, targets = zip(*examples[start:][: recipe.batch_size], strict=True)
            batch = (
                nn.utils.rnn.pad_sequence(list(ids), True, tokenizer.pad_token_id),
                torch.tensor(class_targets),
                nn.utils.rnn.pad_sequence(list(map(torch.tensor, targets)), True, IGNORED),
            )
            with torch.autocast(device, torch.bfloat16, enabled=in_bf16):
                loss = model(*(each.to(device) for each in batch))
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            losses.append(loss.detach())
        print(f"epoch {epoch + 1}: loss {torch.stack(losses).mean():.4f}", file=sys.stderr)
    save(model, classes, tags, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=RECIPES)
    parser.add_argument("--base", default="google-bert/bert-base-chinese")
    parser.add_argument("--data", type=Path, required=True, help="folder holding the data sets")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--epochs", type=int, help="default: the recipe's")
    parser.add_argument("--texts", type=int, help="learn from only so many, on a slow machine")
    arguments = parser.parse_args()
    recipe = RECIPES[arguments.task]
    recipe = replace(recipe, epochs=arguments.epochs or recipe.epochs, most_texts=arguments.texts)
    random.seed(0)
    torch.manual_seed(0)
    # cuDNN's attention is compiled anew for every shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    fine_tune(recipe, arguments.base, arguments.data, arguments.output)
