"""Joins single requests to a voice assistant into compound ones, and makes up short ones for the home."""

import random
import re

from streamseg.training.corpus import Turn

# The words that join two requests, the mark that a writer might put before them, and how common they are.
_JOINS = {("and", ""): 40, ("and", ","): 6, ("", "."): 20, ("then", ","): 13, ("and then", ""): 10, ("also", "."): 6}
_JOINS |= {("and also", ""): 3, ("after that", "."): 1, ("oh and", "."): 1}
_SIZES = {1: 25, 2: 48, 3: 24, 4: 3}
_ASKING = "what who when where why how which is are am was were do does did can could will would should has have"
_QUESTION_WORDS = frozenset(_ASKING.split())

_HOME = {
    "verb": "open,close,shut,lock,unlock,start,stop,pause,check,clean,empty,raise,lower,dim,brighten,mute,restart,arm,"
    "disarm,water,charge,find,reset,warm up,cool down,turn on,turn off,turn up,turn down,switch on,switch off",
    "thing": "door,back door,window,windows,blinds,curtains,gate,garage,garage door,shed,lights,lamp,fan,heating,oven,"
    "kettle,dishwasher,washing machine,vacuum,tv,radio,speaker,volume,alarm,camera,car,plants,sprinklers,thermostat",
    "room": "kitchen,bedroom,bathroom,living room,hall,office,basement,garden,porch,study,dining room,front,upstairs",
    "item": "milk,eggs,bread,butter,rice,beans,soap,apples,oranges,cheese,oil,vinegar,tea,coffee,sugar,paper towels",
    "person": "mum,mom,dad,anna,tom,maria,john,my wife,my boss,the kids",
    "reach": "call,text,email,message,invite,remind",
    "music": "rock,pop,blues,soul,folk,classical music,the news,some music,my playlist,a podcast",
    "state": "on,off,up,down",
    "amount": "ten,twenty,fifty,seventy,5,20,68",
}
_HOME_REQUESTS = {
    "{verb} the {thing}": 8,
    "{verb} the {room} {thing}": 4,
    "{verb} the {thing} in the {room}": 2,
    "{verb} my {thing}": 1,
    "turn the {thing} {state}": 1,
    "set the {thing} to {amount}": 2,
    "{reach} {person}": 1,
    "play {music}": 1,
    # Here "and" joins no requests.
    "{verb} the {thing} and the {thing}": 2,
    "{verb} the {room} and {room} {thing}": 1,
    "add {item} and {item} to the list": 1,
    "order {item} {item} and {item}": 1,
    "{reach} {person} and {person}": 1,
    "play {music} and {music}": 0.5,
}


def home_requests(count: int, seed: int = 0) -> list[Turn]:
    """Corpora of requests have few of the bare "verb the thing" kind, which is what a home assistant mostly hears."""
    rng, choices = random.Random(seed), {kind: words.split(",") for kind, words in _HOME.items()}
    forms = rng.choices(list(_HOME_REQUESTS), list(_HOME_REQUESTS.values()), k=count)
    requests = [re.sub(r"{(\w+)}", lambda slot: rng.choice(choices[slot[1]]), form).split() for form in forms]
    return [Turn(words, [len(words) - 1]) for words in requests]


def join_requests(requests: list[Turn], count: int, seed: int = 0) -> list[Turn]:
    rng = random.Random(seed)
    # The hard ones are met more often: those with a joining word of their own, and those too short to give much away.
    pool = [turn.words for turn in requests]
    pool += [words for words in pool if {"and", "then", "also"} & set(words[1:])] * 2
    pool += [words for words in pool if 2 <= len(words) <= 4]
    return [_join(rng.choices(pool, k=size), rng) for size in rng.choices(list(_SIZES), list(_SIZES.values()), k=count)]


def _join(requests: list[list[str]], rng: random.Random) -> Turn:
    words: list[str] = []
    marks: list[str] = []
    ends, joining = [], ""
    for number, request in enumerate(requests, 1):
        words += [*joining.split(), *request]
        joining, mark = rng.choices(list(_JOINS), list(_JOINS.values()))[0] if number < len(requests) else ("", ".")
        asks = request[0].partition("'")[0] in _QUESTION_WORDS
        marks += [""] * (len(words) - len(marks) - 1) + ["?" if mark == "." and asks else mark]
        ends.append(len(words) - 1)
    return Turn(words, ends, punct=marks)
