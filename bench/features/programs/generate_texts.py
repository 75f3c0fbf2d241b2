"""Samples from a saved model, a batch of prompts at a time.

usage: generate_texts.py MODEL BATCH PROMPTS TOKENS. With 0 PROMPTS it makes one batch."""

import sys

import transformers

folder, (batch, prompts, tokens) = sys.argv[1], map(int, sys.argv[2:])
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto", device_map="cuda")
texts = [" ".join(["w1"] * 200)] * (prompts or batch)
for start in range(0, len(texts), batch):
    inputs = tokenizer(texts[start : start + batch], return_tensors="pt").to("cuda")
    model.generate(**inputs, max_new_tokens=tokens, do_sample=True, top_p=0.9, pad_token_id=1)
