"""The gesture pipeline on the Weizmann actions, leaving one person out."""

import time

import numpy as np

import datasets
import elmcore
from elmcore.vision import GestureClassifier


def main() -> None:
    elmcore.show_config()
    data = datasets.load("vision/weizmann_silhouettes")
    clips = np.empty(len(data["action"]), object)
    clips[:] = np.split(data["frames"], data["offsets"][1:-1])
    plain = elmcore.ELMClassifier(5000, activation="tanh", scaling="common")
    helm = elmcore.HELMClassifier((200, 200), 5000, encoder_iter=50, scaling="common")
    helm.set_params(receptive_field=None, resumable=False)
    models = {
        "ImageClassifier, with shifts (the default)": GestureClassifier(),
        "H-ELM, with shifts": GestureClassifier(helm),
        "H-ELM, no shifts": GestureClassifier(helm, shifts=()),
        "ELM, with shifts": GestureClassifier(plain),
        "ELM, no shifts": GestureClassifier(plain, shifts=()),
    }
    print("\n| Model | Accuracy, % | With `crop=True` | Fit, s |\n|---|---|---|---|")
    for name, model in models.items():
        right, seconds = np.empty((2, len(clips))), []
        for crop, person in np.ndindex(2, len(data["person_names"])):
            out, start = data["person"] == person, time.perf_counter()
            model.set_params(crop=bool(crop), random_state=person).fit(
                clips[~out], data["action"][~out]
            )
            seconds.append(time.perf_counter() - start)
            right[crop, out] = model.predict(clips[out]) == data["action"][out]
        whole, cropped = 100 * right.mean(axis=1)
        print(f"| {name} | {whole:.1f} | {cropped:.1f} | {np.median(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
