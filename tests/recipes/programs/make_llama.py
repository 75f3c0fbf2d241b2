"""Saves a small Llama with random weights, and its tokenizer.  usage: make_llama.py FOLDER WORDS"""

import sys

import tokenizers
import transformers

folder, count = sys.argv[1], int(sys.argv[2])
words = ["<unk>", "<eos>", *(f"w{number}" for number in range(count))]

splitter = tokenizers.Tokenizer(
    tokenizers.models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>")
)
splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
transformers.PreTrainedTokenizerFast(
    tokenizer_object=splitter, unk_token="<unk>", eos_token="<eos>", pad_token="<eos>"
).save_pretrained(folder)

config = transformers.LlamaConfig(
    vocab_size=len(words),
    num_hidden_layers=2,
    hidden_size=512,
    intermediate_size=8192,
    num_attention_heads=8,
)
transformers.LlamaForCausalLM(config).save_pretrained(folder)
