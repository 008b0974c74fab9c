package sinter

import (
	"log/slog"

	host "github.com/sinter-sdk/sinter/internal/sinter_provider_host"
	_ "github.com/sinter-sdk/sinter/internal/wit_exports"
)

func init() {
	writeLog = func(level slog.Level, message string) {
		switch {
		case level >= slog.LevelError:
			host.Log(host.LevelError, message)
		case level >= slog.LevelWarn:
			host.Log(host.LevelWarn, message)
		case level >= slog.LevelInfo:
			host.Log(host.LevelInfo, message)
		default:
			host.Log(host.LevelDebug, message)
		}
	}
	slog.SetDefault(slog.New(hostLog{}))
}
