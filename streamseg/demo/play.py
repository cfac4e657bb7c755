"""Speaks the conversation to the real service through a real broker."""

import asyncio
import json
import tempfile
from pathlib import Path

import aiomqtt

from streamseg.core.settings import Settings
from streamseg.demo import conversation
from streamseg.demo.broker import embedded_broker
from streamseg.demo.screen import Screen
from streamseg.live.mqtt.config import Broker, Config
from streamseg.live.mqtt.service import serve
from streamseg.live.mqtt.topics import Topics

TOPIC = "asr/demo"
WORD_SECONDS, LETTER_SECONDS, TURN_SECONDS = 0.13, 0.035, 0.7


async def play(settings: Settings, speed: float, screen: Screen) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with embedded_broker() as port, aiomqtt.Client("127.0.0.1", port) as client:
            broker = Broker("mqtt", "127.0.0.1", port)
            config = Config([broker], Topics((TOPIC,), "segments"), "demo", Path(folder))
            await client.subscribe([(config.status_topic, 1), ("segments/#", 1)])
            service = asyncio.create_task(serve(settings, config))
            try:
                await anext(client.messages)  # online
                screen.say(f"Words go to {TOPIC} on {broker}, and clauses come back on segments/{TOPIC}.\n")
                for speaker, words in conversation():
                    await asyncio.gather(_speak(client, speaker, words, speed, screen), _listen(client, screen))
                    await asyncio.sleep(TURN_SECONDS / speed)
            finally:
                service.cancel()
                await asyncio.wait([service])


async def _speak(client: aiomqtt.Client, speaker: str, words: list[str], speed: float, screen: Screen) -> None:
    for word in words:
        await asyncio.sleep((WORD_SECONDS + LETTER_SECONDS * len(word)) / speed)
        screen.word(word)
        await client.publish(TOPIC, json.dumps({"text": word, "speaker": speaker}), qos=1)
    await client.publish(TOPIC, json.dumps({"end_of_turn": True}), qos=1)


async def _listen(client: aiomqtt.Client, screen: Screen) -> None:
    async for message in client.messages:
        if message.topic.matches("segments/#"):
            event = json.loads(message.payload)
            if event["type"] == "turn_end":
                return
            screen.segment(event["speaker"], event["text"])
