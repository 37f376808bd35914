"""Writes features.json: what transformers makes of the sound that extractor_test.go also computes."""

import json
from pathlib import Path

import numpy as np
import transformers


def sound(samples: int) -> np.ndarray:
    i = np.arange(samples)
    return (0.1 + 0.4 * np.sin(i * i * 9e-5) + 0.01 * ((i * i * 7919) % 1009 / 1009)).astype(np.float32)


cases = []
for extractor, samples in [
    (transformers.WhisperFeatureExtractor(), 20_000),
    (transformers.WhisperFeatureExtractor(feature_size=128, chunk_length=1), 17_000),
    (transformers.WhisperFeatureExtractor(chunk_length=1), 90),
    (transformers.Wav2Vec2FeatureExtractor(), 3000),
    (transformers.Wav2Vec2FeatureExtractor(do_normalize=False), 3000),
]:
    features = extractor(sound(samples), sampling_rate=16000, return_tensors="np")[extractor.model_input_names[0]]
    columns = features.shape[-1]
    places = [row * columns + column for row in range(0, features.size // columns, 13) for column in (0, 1, 37, 99)]
    places += [min(126, columns - 1), min(127, columns - 1), features.size - 1]
    cases.append(
        {
            "config": json.loads(extractor.to_json_string()),
            "samples": samples,
            "shape": features.shape,
            "mean": round(float(features.mean(dtype=np.float64)), 6),
            "values": {place: round(float(features.flat[place]), 5) for place in places},
        }
    )
Path(__file__).with_suffix(".json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
