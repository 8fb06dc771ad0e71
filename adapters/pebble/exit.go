package pebble

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/rs/zerolog"
)

// exitFunc gives the reason why the log cannot be written. It never returns, since Pebble cannot go on from there.
type exitFunc func(error)

func (exit exitFunc) on(err error) error {
	if err != nil {
		exit(err)
	}
	return err
}

func exitProcess(log zerolog.Logger) exitFunc {
	return func(err error) {
		if isOutOfRoom(err) {
			log.Fatal().Err(err).Msg("the log cannot be written; make room and run this command again")
		}
		log.Fatal().Err(err).Msg("the log cannot be written; check its disk and run this command again")
	}
}

// blockForGood leaves the process running. Pebble's other goroutines go on, so it keeps them from making files while the folder is removed.
func blockForGood(abandon func(error), creating *sync.RWMutex) exitFunc {
	return func(err error) {
		creating.Lock()
		abandon(fmt.Errorf("the log cannot be written: %w", err))
		select {}
	}
}

// exitingLogger calls exit where Pebble would end the process by itself.
type exitingLogger struct {
	pebble.Logger
	exit exitFunc
}

// Fatalf implements pebble.Logger.
func (l exitingLogger) Fatalf(format string, args ...any) { l.exit(fmt.Errorf(format, args...)) }

func isOutOfRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}
