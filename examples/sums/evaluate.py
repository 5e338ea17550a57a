"""Put word problems to a model through OpenAI's chat API, after two worked examples."""

import csv
import json
import os
import urllib.request


def read(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def ask(prompt):
    body = {"model": "sums", "max_tokens": 50, "messages": [{"role": "user", "content": prompt}]}
    url, headers = f"{os.environ['MODEL_URL']}/chat/completions", {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"].strip()


examples = "".join(f"{row['question']} {row['answer']}\n" for row in read("examples.csv"))
marks = [ask(examples + row["question"]) == row["answer"] for row in read("questions.csv")]
print(f"Accuracy: {sum(marks) / len(marks):.1%}")
