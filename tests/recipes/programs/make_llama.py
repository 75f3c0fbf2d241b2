"""Saves a Llama's config and tokenizer.  usage: make_llama.py FOLDER WORDS small|wide|3b

The small one gets random weights too."""

import sys

import tokenizers
import transformers

folder, count, size = sys.argv[1], int(sys.argv[2]), sys.argv[3]
words = ["<unk>", "<eos>", *(f"w{number}" for number in range(count))]

splitter = tokenizers.Tokenizer(
    tokenizers.models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>")
)
splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
transformers.PreTrainedTokenizerFast(
    tokenizer_object=splitter, unk_token="<unk>", eos_token="<eos>", pad_token="<eos>"
).save_pretrained(folder)

if size == "small":
    config = transformers.LlamaConfig(
        vocab_size=len(words),
        num_hidden_layers=2,
        hidden_size=512,
        intermediate_size=8192,
        num_attention_heads=8,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
elif size == "wide":  # 2.6B parameters in three layers, which are quick to simulate
    transformers.LlamaConfig(
        architectures=["LlamaForCausalLM"],
        dtype="bfloat16",
        vocab_size=len(words),
        max_position_embeddings=131072,
        num_hidden_layers=3,
        hidden_size=8192,
        intermediate_size=28672,
        num_attention_heads=64,
        num_key_value_heads=8,
    ).save_pretrained(folder)
else:
    transformers.LlamaConfig(
        architectures=["LlamaForCausalLM"],
        dtype="bfloat16",
        vocab_size=128256,
        num_hidden_layers=28,
        hidden_size=3072,
        intermediate_size=8192,
        num_attention_heads=24,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    ).save_pretrained(folder)
