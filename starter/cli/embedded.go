package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback/starter/client"
)

// DataDir is where --embedded keeps its data, below the working directory.
const DataDir = ".readback"

// An Embedder finds or starts a server and a worker that last until release is called.
type Embedder func(cmd *cobra.Command) (options client.Options, release func(), err error)

// AllowEmbedded gives a command and those below it the flag --embedded.
func AllowEmbedded(cmd *cobra.Command, embed Embedder) {
	usage := "run Temporal and a worker inside this command, with the data in " + DataDir + ", or join those already there"
	cmd.PersistentFlags().VarPF(&embeddedFlag{embed: embed}, "embedded", "", usage).NoOptDefVal = "true"
}

// Embedded reports whether --embedded was given.
func Embedded(cmd *cobra.Command) bool { return flagValue(cmd, "embedded") == "true" }

type embeddedFlag struct {
	on    bool
	embed Embedder
}

func (f *embeddedFlag) Type() string     { return "bool" }
func (f *embeddedFlag) IsBoolFlag() bool { return true }
func (f *embeddedFlag) String() string   { return strconv.FormatBool(f.on) }

func (f *embeddedFlag) Set(text string) (err error) {
	f.on, err = strconv.ParseBool(text)
	return err
}

// dial connects to the server that the flags name.
func dial(cmd *cobra.Command) (c *client.Client, release func(), err error) {
	options := Options(cmd)
	if !Embedded(cmd) {
		c, err = client.Dial(cmd.Context(), options)
		return c, func() {}, err
	}
	if options.Address+options.Namespace+options.Profile != "" {
		return nil, nil, usageError(cmd, errors.New("--embedded has a server of its own, so it takes no --address, --namespace or --profile"))
	}
	if options, release, err = cmd.Flag("embedded").Value.(*embeddedFlag).embed(cmd); err != nil {
		return nil, nil, err
	}
	// The server may be passing from a command that has just ended to this one.
	for deadline := time.Now().Add(15 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		if c, err = client.Dial(cmd.Context(), options); err == nil {
			return c, release, nil
		}
		if !errors.Is(err, client.ErrUnreachable) || cmd.Context().Err() != nil || time.Now().After(deadline) {
			release()
			return nil, nil, err
		}
	}
}
