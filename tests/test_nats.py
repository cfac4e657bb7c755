"""Three NATS nodes with the shipped configuration, two workers, and one node stopped."""

import os
import subprocess
import time

import pytest
from brokers import Peer, program
from helpers import ROOT, pushed, speech, texts, until

from streamseg.bench.mqtt import listening
from streamseg.demo.broker import free_port


@pytest.fixture
def cluster(tmp_path):
    routes, nodes = [free_port() for _ in range(3)], {}
    for number, route in enumerate(routes):
        port = free_port()
        variables = {f"ROUTE_{i}": f"nats://127.0.0.1:{other}" for i, other in enumerate(routes, 1)} | {
            "NODE_NAME": f"node{number}",
            "STORE_DIR": f'"{tmp_path}/node{number}"',
            "NATS_LISTEN": f"127.0.0.1:{free_port()}",
            "CLUSTER_LISTEN": f"127.0.0.1:{route}",
            "MQTT_LISTEN": f"127.0.0.1:{port}",
        }
        command = [program("nats-server"), "-c", ROOT / "deploy" / "nats.conf", "-l", tmp_path / f"node{number}.log"]
        nodes[port] = subprocess.Popen(command, env=os.environ | variables)
    try:
        until(lambda: all(map(listening, nodes)))
        until(lambda: any("metadata leader" in log.read_text() for log in tmp_path.glob("node*.log")), 60)
        yield nodes
    finally:
        for node in nodes.values():
            node.kill()
            node.wait()


def test_each_room_goes_whole_to_one_worker_through_the_loss_of_a_node(cluster, start_service):
    ports = list(cluster)
    urls = [f"mqtt://127.0.0.1:{port}" for port in ports]
    workers = [
        start_service(urls[n], "--broker", urls[2], "--topic", f"shard/{n}/#", "--turn-timeout", "0", name=f"worker{n}")
        for n in (0, 1)
    ]
    peer, rooms = Peer(ports[2], subscribe=["segments/#"]), {f"room{n}": speech(60, n) for n in range(6)}

    def send(first, stop):
        for room, words in rooms.items():
            peer.send(f"asr/{room}", *({"text": words[seq], "seq": seq} for seq in range(first, stop)))

    def answered(prefix):
        return {topic.removeprefix("segments/") for topic, _ in peer.messages[:] if f"/{prefix}" in topic}

    def wait_for_both_shards(name):
        """The cluster may still be electing leaders."""

        def both_answer():
            for number in range(8):
                peer.send(f"asr/{name}{number}", "hello\n\n")
            time.sleep(0.3)
            return len(answered(name)) == 8

        until(both_answer, 120)

    wait_for_both_shards("before")
    send(0, 30)
    for room in rooms:
        peer.send(f"asr/{room}", {"text": "hello", "stream": "marker", "end_of_turn": True})
    until(lambda: sum(b'"turn_end","stream":"marker"' in payload for _, payload in peer.messages[:]) >= len(rooms))
    cluster[ports[0]].terminate()
    until(lambda: workers[0].connections() == 2, 120)
    wait_for_both_shards("after")
    send(30, 60)
    for room in rooms:
        peer.send(f"asr/{room}", {"end_of_turn": True, "seq": 60})
    topics = answered("room")
    assert {topic.split("/")[1] for topic in topics} == {"0", "1"}
    for topic in topics:
        said = [segment["text"] for segment in peer.segments(topic, turns=2) if segment["stream"] != "marker"]
        assert said == texts(pushed(rooms[topic.split("/")[2]]))
    assert len(topics) == len(rooms)
    peer.close()
