"""Reads Perfetto's own format. Debian 12 has no Perfetto, so this follows its published schema."""
import collections
import zlib

BEGIN, END, INSTANT = 1, 2, 3
CATEGORIES, NAMES, KEYS, TEXTS = 1, 2, 3, 29


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def message(data):
    """{field number: its values}, each a number or bytes."""
    fields, at = {}, 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = _varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        fields.setdefault(tag >> 3, []).append(value)
    assert at == len(data)
    return fields


def _packets(data):
    for packet in map(message, message(data)[1]):
        yield from _packets(zlib.decompress(packet[50][0])) if 50 in packet else [packet]


def _track_name(track, names):
    if 3 in track:
        return message(track[3][0])[6][0].decode()
    if 4 in track:
        return "{}[{}]".format(message(track[4][0])[5][0].decode(), *message(track[4][0])[2])
    return (names[track[5][0]] + "/" if 5 in track else "") + track[2][0].decode()


def read_pftrace(data):
    """{track: its slices, each (start, duration, name, category, details, depth)}."""
    names, texts, tracks, stacks = {}, {}, {}, collections.defaultdict(list)
    events = []
    for packet in _packets(data):
        for track in map(message, packet.get(60, [])):
            names[track[1][0]] = _track_name(track, names)
        for kind, entries in message(packet.get(12, [b""])[0]).items():
            texts.update({(kind, entry[1][0]): entry[2][0].decode()
                          for entry in map(message, entries)})
        events += [(packet[8][0], event) for event in map(message, packet.get(11, []))]
    for time, event in sorted(events, key=lambda pair: pair[0]):
        stack = stacks[event[11][0]]
        if event[9] == [END]:
            ended = stack.pop()
            ended[1] = time - ended[0]
            continue
        details = {texts[KEYS, detail[1][0]]: texts[TEXTS, detail[17][0]] if 17 in detail
                   else detail[4][0] for detail in map(message, event.get(4, []))}
        begun = [time, 0, texts[NAMES, event[10][0]], texts[CATEGORIES, event[3][0]], details,
                 len(stack)]
        tracks.setdefault(names[event[11][0]], []).append(begun)
        stack += [begun] * (event[9] == [BEGIN])
    assert not any(stacks.values())
    return {name: list(map(tuple, slices)) for name, slices in tracks.items()}
