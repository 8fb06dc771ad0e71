package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers/packages"
	api "github.com/parley/parley/sdk/go/client"
)

const logPageLines = 1000

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs NAME", Short: "Print what a package has written", Args: exactly("NAME")}
	r := newRemote(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing what it writes")
	lines := cmd.Flags().IntP("lines", "n", 100, "how many of the last lines to print, up to 1000")
	all := cmd.Flags().Bool("all", false, "print all that is kept")
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		ctx := cmd.Context()
		log := logReader{client: client, name: args[0], out: cmd.OutOrStdout(), asJSON: r.json, cursor: "start"}
		if *all {
			if err := log.showAll(ctx); err != nil {
				return err
			}
		} else if _, err := log.show(ctx, fmt.Sprint("limit=", *lines)); err != nil {
			return err
		}
		for *follow && ctx.Err() == nil {
			err := retryThroughOutage(ctx, cmd, func() error {
				_, err := log.show(ctx, log.onward()+"&wait=30s")
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}

// logReader prints a package's log, and remembers how far it has got.
type logReader struct {
	client       *api.Client
	name, cursor string
	out          io.Writer
	asJSON       bool
}

func (l *logReader) onward() string {
	return fmt.Sprintf("limit=%d&after=%s", logPageLines, url.QueryEscape(l.cursor))
}

func (l *logReader) page(ctx context.Context, query string) (packages.LogPage, error) {
	return callAPI[packages.LogPage](ctx, l.client, http.MethodGet, packagePath(l.name)+"/logs?"+query, nil)
}

func (l *logReader) show(ctx context.Context, query string) (lines []packages.LogLine, _ error) {
	page, err := l.page(ctx, query)
	if err != nil {
		return nil, err
	}
	l.cursor = page.Cursor
	for _, line := range page.Items {
		if l.asJSON {
			err = codec.WriteLine(l.out, line)
		} else {
			_, err = fmt.Fprintf(l.out, "%s  %-7s  %s\n", localTime(line.Time), line.From, visible(strings.ReplaceAll(line.Text, "\t", "    ")))
		}
		if err != nil {
			return nil, err
		}
	}
	return page.Items, nil
}

// showAll ends with the line that was last when it began, since the package may write faster than this reads.
func (l *logReader) showAll(ctx context.Context) error {
	last, err := l.page(ctx, "limit=1")
	if err != nil || len(last.Items) == 0 {
		return err
	}
	for {
		lines, err := l.show(ctx, l.onward())
		if err != nil || len(lines) == 0 || l.cursor == last.Cursor || lines[len(lines)-1].Time.After(last.Items[0].Time) {
			return err
		}
	}
}

// showNew is for the progress of a deployment, which goes on whether or not its log can be read.
func (l *logReader) showNew(ctx context.Context) { _ = l.showAll(ctx) }
