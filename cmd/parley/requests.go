package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/parley/parley/domain/codec"
	api "github.com/parley/parley/sdk/go/client"
)

// The commands send and print the server's own types, so that --json shows every field.
// These functions pass those types through the SDK's client, with the server's codec.

// callAPI sends body, unless it is nil, and decodes the answer.
func callAPI[R any](ctx context.Context, client *api.Client, method, path string, body any) (result R, err error) {
	stream, err := openAPI(ctx, client, method, path, body)
	if err != nil {
		return result, err
	}
	defer stream.Close()
	answer, err := io.ReadAll(stream)
	if err != nil {
		return result, err
	}
	return decodeAnswer[R](client, answer)
}

// openAPI is callAPI for an answer that is read as it comes.
func openAPI(ctx context.Context, client *api.Client, method, path string, body any) (io.ReadCloser, error) {
	if body == nil {
		return client.Open(ctx, method, path, nil)
	}
	encoded, err := codec.Encode(body)
	if err != nil {
		return nil, err
	}
	return client.Open(ctx, method, path, encoded)
}

// download writes an answer to a file, which appears only once it is whole. watch is told of it as it comes.
func download(ctx context.Context, client *api.Client, route, path string, watch io.Writer) (written int64, err error) {
	body, err := client.Open(ctx, http.MethodGet, route, nil)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	err = writeWhole(path, func(file *os.File) (err error) {
		written, err = io.Copy(io.MultiWriter(file, watch), body)
		return err
	})
	return written, err
}

// listAPI returns the items of every page of a list.
func listAPI[T any](ctx context.Context, client *api.Client, path string, query url.Values) ([]T, error) {
	query.Set("limit", "1000")
	items := []T{}
	for encoded, err := range api.List[json.RawMessage](ctx, client, path, query) {
		if err != nil {
			return items, err
		}
		item, err := decodeAnswer[T](client, encoded)
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

func decodeAnswer[R any](client *api.Client, answer []byte) (result R, err error) {
	if err := codec.DecodeStored(answer, &result); err != nil {
		return result, fmt.Errorf("%s did not answer as Parley does: %w", client.URL, err)
	}
	return result, nil
}

// describeError is an error as the user reads it. The SDK calls the server "parley", which here is the name of the command.
func describeError(err error) string {
	if !errors.Is(err, api.ErrUnreachable) {
		return err.Error()
	}
	return strings.Replace(err.Error(), api.ErrUnreachable.Error(), "cannot reach the server", 1)
}
