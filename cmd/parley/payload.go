package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/internal/textfile"
)

// payloadOf takes text as JSON, or else as a string. Text that is meant as JSON
// must be valid, or a broken document would pass unnoticed as a string.
func payloadOf(text string, meantAsJSON bool) (codec.Raw, error) {
	var value codec.Raw
	switch err := codec.Decode([]byte(text), &value); {
	case err == nil:
		return value, nil
	case meantAsJSON:
		return nil, fmt.Errorf("%w; use --text to send it as a string", err)
	default:
		return stringPayload(text)
	}
}

func stringPayload(text string) (codec.Raw, error) {
	quoted, err := codec.Encode(text)
	if err != nil {
		return nil, errors.New("it is not UTF-8 text")
	}
	return quoted, nil
}

// readPayload turns the PAYLOAD argument into JSON.
func readPayload(argument string, stdin io.Reader, plain bool) (codec.Raw, error) {
	kind := codec.Raw(argument).Kind()
	text := argument
	meantAsJSON := kind == '{' || kind == '['
	if argument == "-" {
		content, err := textfile.ReadAll(stdin)
		if err != nil {
			return nil, err
		}
		text = string(content)
		meantAsJSON = true
	}
	if plain {
		return stringPayload(text)
	}
	return payloadOf(text, meantAsJSON)
}

// readJSON takes an argument that can only be JSON, or - for standard input.
func readJSON(cmd *cobra.Command, argument string) (value codec.Raw, err error) {
	text := []byte(argument)
	if argument == "-" {
		if text, err = textfile.ReadAll(cmd.InOrStdin()); err != nil {
			return nil, err
		}
	}
	err = codec.Decode(text, &value)
	return value, err
}

// jsonFlag is readJSON for a flag that may be left out.
func jsonFlag(cmd *cobra.Command, name, argument string) (codec.Raw, error) {
	if argument == "" {
		return nil, nil
	}
	value, err := readJSON(cmd, argument)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", name, err)
	}
	return value, nil
}

// openFile takes - for standard input.
func openFile(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

func readFile(cmd *cobra.Command, name string) ([]byte, error) {
	file, err := openFile(cmd, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.ReadAll(file)
}

// readText is readFile for what is sent as a string.
func readText(cmd *cobra.Command, name string) (string, error) {
	content, err := readFile(cmd, name)
	if err == nil && !utf8.Valid(content) {
		err = fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", name)
	}
	return string(content), err
}
