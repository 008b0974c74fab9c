package main

import (
	"encoding/binary"
	"strings"
)

// field encodes one length-delimited field of a protobuf message.
func field(number int, parts ...string) string {
	body := strings.Join(parts, "")
	return string(binary.AppendUvarint([]byte{byte(number<<3 | 2)}, uint64(len(body)))) + body
}

// flag encodes a field whose value is 1.
func flag(number int) string {
	return string([]byte{byte(number << 3), 1})
}

// find gives a length-delimited field of a message, and so on inwards.
func find(message string, path ...int) string {
	for rest := []byte(message); len(path) > 0 && len(rest) > 0; {
		tag, first := binary.Uvarint(rest)
		length, second := binary.Uvarint(rest[first:])
		rest = rest[first+second:]
		if tag&7 != 2 {
			continue
		}
		if int(tag>>3) == path[0] {
			return find(string(rest[:length]), path[1:]...)
		}
		rest = rest[length:]
	}
	if len(path) > 0 {
		return ""
	}
	return message
}

// An object has only strings, and "" stands for null.
type object map[string]string

const unknown = "\xd4\x00\x00"

// pack gives a DynamicValue.
func pack(value object) string {
	if value == nil {
		return field(1, "\xc0")
	}
	text := func(text string) string {
		return string(binary.BigEndian.AppendUint32([]byte{0xdb}, uint32(len(text)))) + text
	}
	packed := string([]byte{byte(0x80 + len(attributes))})
	for name := range attributes {
		switch value[name] {
		case "":
			packed += text(name) + "\xc0"
		case unknown:
			packed += text(name) + unknown
		default:
			packed += text(name) + text(value[name])
		}
	}
	return field(1, packed)
}

func unpack(dynamic string) object {
	rest := find(dynamic, 1)
	if rest == "" || rest[0] == 0xc0 {
		return nil
	}
	take := func(length int) (taken string) {
		taken, rest = rest[:length], rest[length:]
		return
	}
	next := func() string {
		switch kind := take(1)[0]; kind {
		case 0xc0:
			return ""
		case 0xd4, 0xc7:
			take(2)
			return unknown
		case 0xd9, 0xda, 0xdb:
			length := 0
			for _, digit := range []byte(take(1 << (kind - 0xd9))) {
				length = length<<8 | int(digit)
			}
			return take(length)
		default:
			return take(int(kind & 0x1f))
		}
	}
	value := object{}
	for range take(1)[0] & 0xf {
		name := next()
		value[name] = next()
	}
	return value
}
