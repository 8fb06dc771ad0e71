package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/signon"
	api "github.com/parley/parley/sdk/go/client"
)

const signInTimeout = 10 * time.Minute

func signInCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "login", Short: "Sign in through the server's identity provider, for the commands that follow", Args: exactly()}
	r := newRemote(cmd)
	r.tokenless = true
	onlyPrint := cmd.Flags().Bool("print", false, "print the provider's link, and open no browser")
	role := cmd.Flags().String("role", "", "which of your roles to have (default the first of "+fault.List(access.Roles())+")")
	completeFlag(cmd, "role", access.Roles()...)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		if *role != "" && !slices.Contains(access.Roles(), access.Role(*role)) {
			return fmt.Errorf("--role %q is not one of %s", *role, fault.List(access.Roles()))
		}
		path, err := loginFile(client.URL)
		if err != nil {
			return err
		}
		proof, err := signInAtProvider(cmd, client, *onlyPrint)
		if err != nil {
			return err
		}
		proof.Role = access.Role(*role)
		started, err := callAPI[signon.NewLogin](cmd.Context(), client, http.MethodPost, "/v1/login", proof)
		if err != nil {
			return err
		}
		// Once its token is overwritten, nobody could end the login before this one.
		if _, err := endSavedLogin(cmd.Context(), client); err != nil {
			cmd.PrintErrln("The login before this one was not ended:", describeError(err))
		}
		if err := saveLogin(path, started.Token); err != nil {
			return err
		}
		if os.Getenv("PARLEY_TOKEN") != "" {
			cmd.PrintErrln("PARLEY_TOKEN is set, and commands use that until you unset it.")
		}
		shown := map[string]any{"name": started.Name, "role": started.Role, "groups": started.Groups, "expires_at": started.ExpiresAt}
		return r.say(cmd, shown, "Signed in to %s as %s (%s), until %s.", client.URL, started.Name, started.Role, localTime(started.ExpiresAt))
	})
	return cmd
}

// signInAtProvider sends the person to the provider, and waits until its answer comes to a port of this machine, or is pasted.
func signInAtProvider(cmd *cobra.Command, client *api.Client, onlyPrint bool) (login.SignOnProof, error) {
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), signInTimeout, fmt.Errorf("nobody signed in within %s", signInTimeout))
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return login.SignOnProof{}, err
	}
	defer listener.Close() //nolint:errcheck // The server has usually closed it.
	request := signon.FlowRequest{Port: listener.Addr().(*net.TCPAddr).AddrPort().Port()}
	link, err := callAPI[signon.FlowLink](ctx, client, http.MethodPost, "/v1/sign-on", request)
	if err != nil {
		return login.SignOnProof{}, err
	}
	// The system would open any other kind of address with whatever program handles it.
	if !strings.HasPrefix(link.URL, "https://") && !strings.HasPrefix(link.URL, "http://") {
		return login.SignOnProof{}, fmt.Errorf("the server's link %.200q is not a web page", link.URL)
	}

	inbox := answerInbox{link.Flow, make(chan string, 1)}
	server := &http.Server{Handler: inbox, ReadTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends when the server is shut down.
	defer shutDownSoon(ctx, server)
	go inbox.readPasted(cmd.InOrStdin(), cmd.ErrOrStderr())

	cmd.PrintErrf("Sign in at:\n\n%s\n\nIf the browser is on another machine, it ends at an address that it cannot open. Paste that here.\n", visible(link.URL))
	if !onlyPrint {
		go openBrowser(cmd, link.URL)
	}
	select {
	case answer := <-inbox.answers:
		return login.SignOnProof{Flow: link.Flow, Answer: answer}, nil
	case <-ctx.Done():
		return login.SignOnProof{}, context.Cause(ctx)
	}
}

// shutDownSoon lets the browser have its page. It does not wait for the spare connections that a browser opens.
func shutDownSoon(ctx context.Context, server *http.Server) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_ = server.Shutdown(ctx) // What is still open ends with the command.
}

// answerInbox takes the first answer that belongs to a flow.
type answerInbox struct {
	flow    login.Flow
	answers chan string
}

func (in answerInbox) offer(address *url.URL) bool {
	if !in.flow.Owns(address.Query().Get("state")) {
		return false
	}
	select {
	case in.answers <- address.RawQuery:
	default:
	}
	return true
}

func (in answerInbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !in.offer(r.URL) {
		http.Error(w, "This is not the answer that parley login is waiting for.", http.StatusBadRequest)
		return
	}
	fmt.Fprintln(w, "Go back to the terminal, which says whether you are signed in. You can close this page.")
}

func (in answerInbox) readPasted(from io.Reader, complaints io.Writer) {
	for lines := bufio.NewScanner(from); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		if address, err := url.Parse(line); err == nil && in.offer(address) {
			return
		}
		fmt.Fprintln(complaints, "That is not the address that this sign-in ended at. It begins with http://127.0.0.1.")
	}
}

func signOutCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logout", Short: "End the login that 'parley login' made", Args: exactly()}
	r := newRemote(cmd)
	r.tokenless = true
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		had, err := endSavedLogin(cmd.Context(), client)
		if err != nil {
			return fmt.Errorf("the login is kept, since it could not be ended: %w", err)
		}
		if !had {
			return r.say(cmd, map[string]bool{"ended": false}, "You are not signed in to %s.", client.URL)
		}
		return r.say(cmd, map[string]bool{"ended": true}, "Signed out of %s.", client.URL)
	})
	return cmd
}

// endSavedLogin ends the login for the client's server, and then forgets it. It reports whether there was one.
func endSavedLogin(ctx context.Context, client *api.Client) (had bool, _ error) {
	token, err := savedLogin(client.URL)
	if err != nil || token == "" {
		return false, err
	}
	_, err = callAPI[signon.LogoutResult](ctx, client.As(token), http.MethodDelete, "/v1/login", nil)
	// A file that holds no login's token has nothing to end.
	if err != nil && api.Code(err) != fault.Unauthenticated.Name {
		return true, err
	}
	path, err := loginFile(client.URL)
	return true, errors.Join(err, os.Remove(path))
}
