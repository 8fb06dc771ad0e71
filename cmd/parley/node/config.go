package node

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/incident"
)

const (
	minEventBytes = 1 << 10
	// maxEventBytes leaves room below the 16 MiB that RabbitMQ and EventStoreDB allow.
	maxEventBytes = 15 << 20
	minSilence    = 100 * time.Millisecond
	minSweep      = 10 * time.Millisecond
	maxRunaway    = 1_000_000
	maxRateLimit  = 10_000_000
	maxMailRetry  = 24 * time.Hour
)

var meshName = regexp.MustCompile(`^[a-z0-9_]{1,50}$`)

// Config is what the flags and the environment of parley serve say.
type Config struct {
	Data                             datadir.Dir
	Listen, PublicURL                string
	Pprof                            string
	PrivateURLs                      string
	AllowExec, Erasable              bool
	Limits                           call.Limits
	Mesh                             string
	EventStore                       string
	AMQP, AMQPManagement, AMQPPublic string
	HeartbeatRetention               time.Duration
	TLSCert, TLSKey                  string
	MaxEventBytes                    int
	RateLimit, CommandRateLimit      int
	Silence, Sweep                   time.Duration
	ApprovalTTL                      time.Duration
	MailRetry                        time.Duration
	CheckpointInterval, QueryTimeout time.Duration
	RunawayDecisions                 int
	AutoFreeze                       []string
	SignOn                           SignOnConfig
	Version                          string
	BuildTimeout                     time.Duration
	// BuiltIn has the command of each of the catalogue's packages that is linked into this program.
	BuiltIn map[string][]string
	// MasterKey and AdminToken replace the files in the data folder.
	MasterKey, AdminToken string
	Logger                zerolog.Logger
}

func (c Config) check() error {
	if err := c.SignOn.check(); err != nil {
		return err
	}
	switch {
	case c.Data == "":
		return errors.New("--data must name a folder")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.MaxEventBytes < minEventBytes || c.MaxEventBytes > maxEventBytes:
		return fmt.Errorf("--max-event-bytes must be from %d to %d", minEventBytes, maxEventBytes)
	case c.RateLimit < 0 || c.RateLimit > maxRateLimit:
		return fmt.Errorf("--rate-limit must be from 1 to %d, or 0 for none", maxRateLimit)
	case c.CommandRateLimit < 0 || c.CommandRateLimit > maxRateLimit:
		return fmt.Errorf("--command-rate-limit must be from 1 to %d, or 0 for none", maxRateLimit)
	case c.AMQP == "" && c.AMQPManagement+c.AMQPPublic != "":
		return errors.New("--amqp-management and --amqp-public-url need --amqp")
	case c.PublicURL != "" && !isBaseURL(c.PublicURL):
		return fmt.Errorf("--public-url %q must be an http:// or https:// URL with no login or query", c.PublicURL)
	case !slices.Contains([]string{"auto", "allow", "deny"}, c.PrivateURLs):
		return fmt.Errorf("--private-urls %q is not auto, allow or deny", c.PrivateURLs)
	case c.Limits.Depth < 1 || c.Limits.Depth > call.MaxDepth:
		return fmt.Errorf("--max-depth must be from 1 to %d", call.MaxDepth)
	case c.Limits.Size < 1 || c.Limits.Size > call.MaxSize:
		return fmt.Errorf("--max-tree-size must be from 1 to %d", call.MaxSize)
	case c.ApprovalTTL < time.Millisecond || c.ApprovalTTL > guard.MaxTTL:
		return fmt.Errorf("--approval-ttl must be from 1ms to %.0fh", guard.MaxTTL.Hours())
	case c.MailRetry < 0 || c.MailRetry > maxMailRetry:
		return fmt.Errorf("--mail-retry must be from 0 to %.0fh", maxMailRetry.Hours())
	case c.RunawayDecisions < 2 || c.RunawayDecisions > maxRunaway:
		return fmt.Errorf("--runaway-decisions must be from 2 to %d", maxRunaway)
	case len(c.autoFreeze()) != len(c.AutoFreeze):
		return fmt.Errorf("--auto-freeze %q must be some of %s", c.AutoFreeze, incident.Kinds())
	case c.CheckpointInterval < minSweep:
		return fmt.Errorf("--checkpoint-interval must be at least %s", minSweep)
	case c.BuildTimeout <= 0:
		return errors.New("--build-timeout must be above 0")
	case c.QueryTimeout <= 0:
		return errors.New("--query-timeout must be above 0")
	case c.Silence < minSilence:
		return fmt.Errorf("--silence must be at least %s", minSilence)
	case c.Sweep < minSweep:
		return fmt.Errorf("--sweep must be at least %s", minSweep)
	case c.HeartbeatRetention != 0 && c.HeartbeatRetention < 2*c.Silence:
		return fmt.Errorf("--heartbeat-retention must be at least twice --silence, which is %s", c.Silence)
	default:
		return checkMesh(c.Mesh)
	}
}

// autoFreeze leaves out what is no kind of incident.
func (c Config) autoFreeze() (kinds []incident.Kind) {
	for _, name := range c.AutoFreeze {
		if kind := incident.Kind(strings.TrimSpace(name)); slices.Contains(incident.Kinds(), kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func isBaseURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" &&
		parsed.User == nil && !strings.ContainsAny(text, "?#")
}

// allowsPrivateURLs is true by default only for a server that no other machine can reach.
func (c Config) allowsPrivateURLs() bool {
	if c.PrivateURLs != "auto" {
		return c.PrivateURLs == "allow"
	}
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	return err == nil && address.IP.IsLoopback()
}

func checkMesh(name string) error {
	if !meshName.MatchString(name) {
		return fmt.Errorf("--mesh %q must be 1 to 50 of a-z 0-9 _", name)
	}
	return nil
}
