"""Makes a GGUF of SmolLM2-135M-Instruct, without torch: python build_model.py OUT."""

import json
import sys
import tempfile
from pathlib import Path

import gguf
import numpy
import safetensors
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
SPECIAL_TOKENS = 17


def build(source, out):
    config = json.loads((source / "config.json").read_text())
    layers, width = config["num_hidden_layers"], config["hidden_size"]
    heads = config["num_attention_heads"]
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))

    vocabulary = json.loads((source / "tokenizer.json").read_text())["model"]["vocab"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    ordinary = len(vocabulary) - SPECIAL_TOKENS
    writer.add_token_types(
        [gguf.TokenType.CONTROL] * SPECIAL_TOKENS + [gguf.TokenType.NORMAL] * ordinary
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        bfloat16 = numpy.frombuffer(tensor["data"], "u2")
        values = (bfloat16.astype("u4") << 16).view("f4").reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:  # llama.cpp interleaves each head's halves.
            halves = values.reshape(-1, 2, width // heads // 2, width)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        stored = values.astype("f2") if values.ndim > 1 else values
        writer.add_tensor(names.get_name(name, (".weight",)), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for file in FILES:
            hf_hub_download(REPOSITORY, file, local_dir=folder)
        build(Path(folder), sys.argv[1])
