import numpy as np
from gguf import GGUFWriter


def write_gguf(path, fill=1.0, tensors=3, tensors_per_part=0, architecture="llama", file_type=None):
    """Enough of a model for its header to be read. Returns its parts."""
    writer = GGUFWriter(path, architecture, split_max_tensors=tensors_per_part)
    writer.add_context_length(2048)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(["a", "é", "bc"])
    writer.add_token_types([1, 1, 1])
    writer.add_chat_template("{{ messages }} →")
    if file_type is not None:
        writer.add_file_type(file_type)
    for number in range(tensors):
        writer.add_tensor(f"blk.{number}.weight", np.full((4, 8), fill, np.float16))
    parts = writer.format_shard_names(path)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return parts
