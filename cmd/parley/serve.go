package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/cmd/parley/node"
)

const (
	defaultListen = "127.0.0.1:7420"
	defaultMesh   = "parley"
)

// defaultData does not depend on the working folder, so that other commands
// find the admin token from anywhere.
func defaultData() string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".parley")
}

func serveCommand() *cobra.Command {
	var (
		config node.Config
		level  string
		isDemo bool
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server.

Each flag can also be given as PARLEY_<FLAG>, such as PARLEY_MAX_EVENT_BYTES.
Secrets come only from the environment. Without these two, the server makes its
own and keeps them in the data folder:

  PARLEY_KEY          the master key, 64 hex digits (master.key)
  PARLEY_ADMIN_TOKEN  an admin's token (admin.token)`,
		Args: exactly(),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := fromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if config.Logger, err = newLogger(level); err != nil {
				return err
			}
			if cmd.Flags().Changed("rate-limit") && !cmd.Flags().Changed("command-rate-limit") {
				config.CommandRateLimit = config.RateLimit
			}
			tuneRuntime()
			config.Version, config.BuiltIn = version(), builtIn
			config.MasterKey = strings.TrimSpace(os.Getenv("PARLEY_KEY"))
			config.AdminToken = strings.TrimSpace(os.Getenv("PARLEY_ADMIN_TOKEN"))
			if isDemo {
				dir, err := os.MkdirTemp("", "parley-demo-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(dir)
				config.Data = datadir.Dir(dir)
			}
			tokenPlace := config.Data.AdminTokenFile()
			if config.AdminToken != "" {
				tokenPlace = "PARLEY_ADMIN_TOKEN"
			}
			listening := func(url string) {
				config.Logger.Info().Str("url", url).Str("mesh", config.Mesh).Str("data", string(config.Data)).Msg("serving")
				fmt.Fprintf(cmd.OutOrStdout(), "Parley is listening on %s\nThe admin token is in %s\n", url, tokenPlace)
			}
			if isDemo {
				return serveDemo(cmd, config, listening)
			}
			return node.Run(cmd.Context(), config, listening)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&config.Data), "data", defaultData(), "the `folder` for the log, the views and the secrets")
	flags.StringVar(&config.Listen, "listen", defaultListen, "the `address` to serve HTTP on")
	flags.StringVar(&config.PublicURL, "public-url", "", "the server's `URL` as webhook providers reach it (default that of --listen)")
	flags.StringVar(&config.Mesh, "mesh", defaultMesh, "the mesh's `name`, which begins the name of every stream")
	flags.StringVar(&config.EventStore, "eventstore", "", "keep the log in the EventStoreDB at this esdb:// `URL`, which several nodes can share")
	flags.StringVar(&config.AMQP, "amqp", "", "serve AMQP agents through the RabbitMQ at this amqp:// `URL`")
	flags.StringVar(&config.AMQPManagement, "amqp-management", "", "the `URL` of its management API (default the same host and login)")
	flags.StringVar(&config.AMQPPublic, "amqp-public-url", "", "the broker's `URL` as agents reach it (default that of --amqp)")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "a PEM `file` with the certificate chain; serves HTTPS")
	flags.StringVar(&config.TLSKey, "tls-key", "", "a PEM `file` with the certificate's private key")
	flags.DurationVar(&config.Silence, "silence", 30*time.Second, "how long an agent may be silent before it is offline")
	flags.DurationVar(&config.Sweep, "sweep", 15*time.Second, "how often the watchdog looks for silent agents")
	flags.DurationVar(&config.HeartbeatRetention, "heartbeat-retention", 0, "how long heartbeats are kept (default for ever)")
	flags.DurationVar(&config.MailRetry, "mail-retry", 5*time.Minute, "how long a message whose handler fails is tried again before it is parked as a dead letter")
	flags.IntVar(&config.MaxEventBytes, "max-event-bytes", 8<<20, "the largest message, as stored")
	flags.IntVar(&config.RateLimit, "rate-limit", 2000, "how many requests a second each agent, key and trigger may make of this node; 0 for no limit")
	flags.IntVar(&config.CommandRateLimit, "command-rate-limit", 50_000,
		"the same for commands and messages over WebSocket and AMQP; it follows --rate-limit if only that is given")
	flags.IntVar(&config.Limits.Depth, "max-depth", 32, "how deep calls may nest, and how often a message may be forwarded")
	flags.IntVar(&config.Limits.Size, "max-tree-size", 20_000, "how many calls, or forwarded messages, may come of one beginning")
	flags.StringVar(&config.PrivateURLs, "private-urls", "auto", "whether to post to loopback and private addresses: allow, deny, or auto to allow if --listen is loopback")
	flags.BoolVar(&config.Erasable, "erasable", false, "encrypt each payload under a key of its own, so that it can be erased; it then stays on for the mesh")
	flags.BoolVar(&config.AllowExec, "allow-exec", false, "let admins install packages, and set up MCP servers that are commands, which this node then runs")
	flags.DurationVar(&config.BuildTimeout, "build-timeout", 10*time.Minute, "how long a package's build may take")
	flags.DurationVar(&config.ApprovalTTL, "approval-ttl", 30*time.Minute, "how long there is to approve an action and run it, unless policy says otherwise")
	flags.IntVar(&config.RunawayDecisions, "runaway-decisions", 20, "how many decisions for one agent within 10s open an incident")
	flags.StringSliceVar(&config.AutoFreeze, "auto-freeze", nil, "the `kinds` of incident that freeze their agent, such as deny_storm,exfiltration (default none)")
	flags.DurationVar(&config.CheckpointInterval, "checkpoint-interval", time.Minute, "how often a checkpoint is signed, if the log has grown")
	flags.DurationVar(&config.QueryTimeout, "query-timeout", 30*time.Second, "how long a query in SQL may take, the sending of its rows included")
	addSignOnFlags(flags, &config.SignOn)
	flags.StringVar(&config.Pprof, "pprof", "", "serve Go's profiles, with no token, at this `address`, such as 127.0.0.1:6060 (default off)")
	flags.BoolVar(&isDemo, "demo", false, "run a few sample agents on throwaway data, in place of --data")
	flags.StringVar(&level, "log-level", "info", "debug, info, warn or error")
	return cmd
}

// newLogger writes for people on a terminal, and JSON anywhere else.
func newLogger(levelName string) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(levelName)
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return zerolog.Logger{}, fmt.Errorf("--log-level %q is not debug, info, warn or error", levelName)
	}
	var out io.Writer = os.Stderr
	if term.IsTerminal(int(os.Stderr.Fd())) {
		out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly}
	}
	return zerolog.New(out).Level(level).With().Timestamp().Logger(), nil
}
