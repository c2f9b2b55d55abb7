"""One writer per trainer."""

from annotation.datasets.trainers import llamafactory, openai, trl, verl

TRAINERS = {
    "trl": trl.TRAINER,
    "verl": verl.TRAINER,
    "llamafactory": llamafactory.TRAINER,
    "openai": openai.TRAINER,
}
