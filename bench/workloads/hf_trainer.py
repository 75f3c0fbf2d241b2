"""Trains a GPT-2 or a small Llama, built from its config, with Hugging Face's Trainer."""

import argparse
import tempfile

import torch
import transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--model", choices=["gpt2", "llama"], default="gpt2")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--length", type=int, default=1024, help="tokens in a sample")
    parser.add_argument("--precision", choices=["fp32", "fp16", "bf16"], default="fp32")
    args = parser.parse_args()

    if args.model == "gpt2":
        config = transformers.GPT2Config(n_layer=args.layers, n_positions=args.length)
    else:
        config = transformers.LlamaConfig(
            num_hidden_layers=args.layers,
            hidden_size=1024,
            intermediate_size=2816,
            num_attention_heads=16,
            num_key_value_heads=4,
        )
    tokens = torch.randint(config.vocab_size, (args.length,))
    sample = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "labels": tokens}

    with tempfile.TemporaryDirectory() as output_dir:
        settings = transformers.TrainingArguments(
            output_dir=output_dir,
            per_device_train_batch_size=args.batch_size,
            max_steps=args.steps,
            fp16=args.precision == "fp16",
            bf16=args.precision == "bf16",
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        with settings.device:
            model = transformers.AutoModelForCausalLM.from_config(config)
        samples = [sample] * (args.batch_size * args.steps * settings.world_size)
        transformers.Trainer(model, settings, train_dataset=samples).train()


if __name__ == "__main__":
    main()
