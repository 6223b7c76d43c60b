package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/curvekey"
)

func newKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen NAME",
		Short: "Make a CURVE key for a broker or a ZeroMQ socket",
		Long: `Make a CURVE key pair, and print its public key in Z85.

NAME.key gets the public key, and NAME.key_secret, which only you may read, gets
both. They are certificates that pyzmq and CZMQ can load. No file is overwritten.`,
		Example: `  tandem keygen broker
  tandem broker --xpub 127.0.0.1:5557 --curve-key-file broker.key_secret`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			name := strings.TrimSuffix(strings.TrimSuffix(args[0], ".key_secret"), ".key")
			if name == "" || os.IsPathSeparator(name[len(name)-1]) {
				return badInputf("%q is no name for a file; write one such as broker or keys/broker", args[0])
			}
			secret := curvekey.NewSecret()
			publicText, secretText := curvekey.Certificates(secret)
			if err := createFile(name+".key_secret", secretText, 0o600); err != nil {
				return err
			}
			if err := createFile(name+".key", publicText, 0o644); err != nil {
				return errors.Join(err, os.Remove(name+".key_secret"))
			}
			notef(command, "wrote %s.key and %s.key_secret", name, name)
			_, err := fmt.Fprintln(command.OutOrStdout(), secret.Public().Z85())
			return err
		},
	}
}

// createFile writes a file that does not exist yet, whole or not at all.
func createFile(path, text string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return badInput(err)
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
