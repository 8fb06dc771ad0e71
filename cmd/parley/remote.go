package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/agents"
	api "github.com/parley/parley/sdk/go/client"
)

const (
	reconnectPause    = time.Second
	completionTimeout = 2 * time.Second
)

// remote is what the commands that call a server share: its flags, and how to print.
type remote struct {
	printer
	flags     *pflag.FlagSet
	url, data string
	// tokenless is for a command whose route is public.
	tokenless bool
}

// newRemote gives cmd and its subcommands the shared flags.
func newRemote(cmd *cobra.Command) *remote {
	r := &remote{flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	r.flags.StringVar(&r.url, "url", "http://"+defaultListen, "the server's `URL` (PARLEY_URL)")
	r.flags.StringVar(&r.data, "data", defaultData(), "a local server's `folder`, for its admin token if PARLEY_TOKEN is not set (PARLEY_DATA)")
	cmd.PersistentFlags().AddFlagSet(r.flags)
	r.addFlag(cmd.PersistentFlags())
	return r
}

// run makes a cobra RunE of a function that needs a client.
func (r *remote) run(do func(*cobra.Command, *api.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := r.client()
		if err != nil {
			return err
		}
		err = do(cmd, client, args)
		// Windows has a number of its own for a refused connection, so this goes by the step that failed.
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
			return fmt.Errorf("%w\nStart one with 'parley serve', or set PARLEY_URL", err)
		}
		if api.Code(err) != fault.Unauthenticated.Name || r.tokenless {
			return err
		}
		if _, isLogin := access.AsLoginToken(client.Token); isLogin {
			return fmt.Errorf("%w\nSign in with 'parley login', or forget this login with 'parley logout'", err)
		}
		return fmt.Errorf("%w\nThe token is PARLEY_TOKEN, or else PARLEY_ADMIN_TOKEN, or else %s", err, datadir.Dir(r.data).AdminTokenFile())
	}
}

func (r *remote) client() (*api.Client, error) {
	if err := fromEnvironment(r.flags); err != nil {
		return nil, err
	}
	server, err := url.Parse(r.url)
	if err != nil || server.Host == "" || (server.Scheme != "http" && server.Scheme != "https") {
		return nil, fmt.Errorf("%q is not a URL such as http://%s", r.url, defaultListen)
	}
	address := strings.TrimRight(r.url, "/")
	token := strings.TrimSpace(os.Getenv("PARLEY_TOKEN"))
	if token == "" && !r.tokenless {
		token, err = r.savedToken(address, server.Hostname())
	}
	// A person would rather hear at once that the server is away. The commands that wait for it use retryThroughOutage.
	return &api.Client{URL: address, Token: token, Patience: api.NoRetries}, err
}

// savedToken prefers a login even if that has ended, so that a person never turns into the admin unawares.
func (r *remote) savedToken(address, host string) (string, error) {
	if token, err := savedLogin(address); token != "" || err != nil {
		return token, err
	}
	return r.localToken(host)
}

// localToken is the admin token of a server on this machine. No other is ever sent it.
func (r *remote) localToken(host string) (string, error) {
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return "", fmt.Errorf("set PARLEY_TOKEN to a token for %s, or sign in with 'parley login'", r.url)
	}
	dir := datadir.Dir(r.data)
	saved, err := dir.AdminToken()
	if token := cmp.Or(strings.TrimSpace(os.Getenv("PARLEY_ADMIN_TOKEN")), saved); token != "" {
		return token, nil
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no token in %s; start 'parley serve', give its folder with --data, or set PARLEY_TOKEN, or sign in with 'parley login'", dir.AdminTokenFile())
	}
	return "", err
}

// completeAgent completes the first argument with the ids of registered agents.
func (r *remote) completeAgent(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var ids []cobra.Completion
	if client, err := r.client(); err == nil && len(args) == 0 {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		agents, _ := listAPI[agents.Agent](ctx, client, "/v1/agents", url.Values{}) // No server, no suggestions.
		for _, agent := range agents {
			ids = append(ids, agent.ID)
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// retryThroughOutage repeats an attempt while the server is away. It returns nil when ctx ends.
func retryThroughOutage(ctx context.Context, cmd *cobra.Command, attempt func() error) error {
	warned := false
	for {
		err := attempt()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being told to stop is no failure.
		}
		if !api.Temporary(err) {
			return err
		}
		if !warned {
			cmd.PrintErrf("%s; trying again every second until it answers\n", describeError(err))
			warned = true
		}
		select {
		case <-time.After(reconnectPause):
		case <-ctx.Done():
		}
	}
}
