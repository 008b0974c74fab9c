package sinter

import (
	"context"
	"log/slog"
	"strings"
)

// writeLog is set where there is a host.
var writeLog = func(slog.Level, string) {}

// hostLog passes log/slog's records to the host. It quotes nothing, as the host would not recognise a
// secret that is escaped.
type hostLog struct {
	attributes, group string
}

func (hostLog) Enabled(context.Context, slog.Level) bool { return true }

func (h hostLog) Handle(_ context.Context, record slog.Record) error {
	for attribute := range record.Attrs {
		h.attributes += spell(h.group, attribute)
	}
	writeLog(record.Level, strings.ToValidUTF8(record.Message+h.attributes, "?"))
	return nil
}

func (h hostLog) WithAttrs(attributes []slog.Attr) slog.Handler {
	for _, attribute := range attributes {
		h.attributes += spell(h.group, attribute)
	}
	return h
}

func (h hostLog) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func spell(group string, attribute slog.Attr) string {
	return " " + group + attribute.Key + "=" + attribute.Value.Resolve().String()
}
