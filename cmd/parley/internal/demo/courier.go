package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

type parcel struct {
	Order int `json:"order"`
}

// serveCourier is an MCP server for the gateway to guard. It serves until ctx ends.
func serveCourier(ctx context.Context, listener net.Listener) error {
	courier := mcp.NewServer(&mcp.Implementation{Name: "courier"}, nil)
	offer := func(name, description, answer string) {
		mcp.AddTool(courier, &mcp.Tool{Name: name, Description: description}, func(_ context.Context, _ *mcp.CallToolRequest, p parcel) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(answer, p.Order)}}}, nil, nil
		})
	}
	offer("track_parcel", "Says where an order's parcel is.", "Order %d has left the depot.")
	offer("book_return", "Has a parcel fetched back from the customer.", "Order %d will be fetched tomorrow.")
	offer("destroy_parcel", "Has a parcel thrown away.", "Order %d is no more.")
	server := &http.Server{
		Handler:           mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return courier }, &mcp.StreamableHTTPOptions{Stateless: true}),
		ReadHeaderTimeout: time.Minute,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // Serve returns what matters.
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// frontCourier pins two of its tools, and leaves the third for a person to read.
func frontCourier(ctx context.Context, admin *client.Client, url string) error {
	_, err := admin.SetServer(ctx, "courier", client.ServerSetup{URL: url, Agents: []string{"support"}})
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Field == "url" {
		slog.Warn("the demo leaves the gateway out, since its MCP server is on loopback; add --private-urls allow to see it")
		return nil
	} else if err != nil {
		return err
	}
	return admin.Pin(ctx, "courier", client.Pin{Name: "track_parcel", MutatesState: new(false), Risk: "low"}, client.Pin{Name: "book_return"})
}

// track asks the courier through the gateway.
func track(ctx context.Context, p parcel) (json.RawMessage, error) {
	tools, err := agent.GatewayTools(ctx)
	if err != nil {
		return nil, err
	}
	for _, tool := range tools {
		if tool.Name == "track_parcel" {
			answer, err := tool.Use(ctx, fmt.Appendf(nil, `{"order": %d}`, p.Order))
			return answer.Result, err
		}
	}
	return json.RawMessage(`"The gateway offers no tracking."`), nil
}
