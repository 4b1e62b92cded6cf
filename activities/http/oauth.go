package http

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/verifiers/evidence"
)

// OAuth says how to get access tokens: with RefreshToken if there is one, and otherwise as the client itself.
type OAuth struct {
	TokenURL     string   `json:"token_url"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
	RefreshToken string   `json:"refresh_token,omitempty"`
}

const tokenTimeout = 20 * time.Second

// tokenSource renews a connection's access token. With a refresh token, it keeps the
// pair in the vault: a server may replace that token each time, and refuse the old one.
type tokenSource struct {
	OAuth
	client *http.Client
	learn  func(secrets ...string)
	vault  connector.Vault

	// turn guards the fields below it.
	turn    chan struct{}
	current *oauth2.Token
	// unsaved means that the vault has an older pair than current.
	unsaved bool

	// refused is the latest access token that got a 401.
	refused atomic.Value
}

func (o OAuth) attach(c *connector.Connection, api string) (*tokenSource, error) {
	s := &tokenSource{OAuth: o, client: connector.NewWriteClient(), learn: c.SecretSink(), turn: make(chan struct{}, 1)}
	c.Identity = connector.IdentityOf("http", api, o.TokenURL, o.ClientID, o.RefreshToken)
	c.Secrets = append(c.Secrets, o.ClientSecret, o.RefreshToken)
	c.UseVault = func(vault connector.Vault) { s.vault = vault }
	return s, errors.Join(
		connector.Required("oauth.token_url", o.TokenURL), connector.WebAddress("oauth.token_url", o.TokenURL),
		connector.Required("oauth.client_id", o.ClientID), connector.Required("oauth.client_secret", o.ClientSecret+o.RefreshToken),
	)
}

func (s *tokenSource) usable(token *oauth2.Token) bool {
	return token.Valid() && token.AccessToken != s.refused.Load()
}

func (s *tokenSource) token(ctx context.Context) (string, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	var err error
	switch {
	case s.usable(s.current) && !s.unsaved:
	case s.RefreshToken == "":
		grant := clientcredentials.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, TokenURL: s.TokenURL, Scopes: s.Scopes}
		err = s.fetch(ctx, grant.Token)
	case s.vault == nil:
		err = evidence.Errorf(evidence.Denied, "oauth", "oauth.refresh_token needs a ledger, which keeps its replacements")
	default:
		err = s.vault.Exchange(ctx, s.digest("name"), func(stored string) (string, error) { return s.refresh(ctx, stored) })
		s.unsaved = s.unsaved && err != nil
	}
	if err != nil {
		return "", err
	}
	return s.current.AccessToken, nil
}

// refresh takes over another worker's token if that is good, and otherwise spends the latest refresh token.
func (s *tokenSource) refresh(ctx context.Context, stored string) (string, error) {
	key := sha256.Sum256([]byte(s.digest("key")))
	block, _ := aes.NewCipher(key[:]) // The key has a valid size.
	box, _ := cipher.NewGCMWithRandomNonce(block)
	if stored != "" && !s.unsaved {
		sealed, _ := base64.StdEncoding.DecodeString(stored) // Open refuses what is damaged.
		plain, err := box.Open(nil, nil, sealed, nil)
		if err == nil {
			err = json.Unmarshal(plain, &s.current)
		}
		if err != nil {
			return "", evidence.Errorf(evidence.Denied, "oauth", "the token in the ledger is damaged (%v); set a new oauth.refresh_token", err)
		}
		s.learn(s.current.AccessToken, s.current.RefreshToken)
	}
	if !s.usable(s.current) {
		grant := oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Scopes: s.Scopes, Endpoint: oauth2.Endpoint{TokenURL: s.TokenURL}}
		latest := &oauth2.Token{RefreshToken: cmp.Or(s.current, &oauth2.Token{RefreshToken: s.RefreshToken}).RefreshToken}
		// Giving up half way would spend the refresh token, and lose its replacement.
		err := s.fetch(context.WithoutCancel(ctx), func(ctx context.Context) (*oauth2.Token, error) { return grant.TokenSource(ctx, latest).Token() })
		if err != nil {
			return "", err
		}
		s.unsaved = true
	}
	plain, err := json.Marshal(s.current) //nolint:gosec // It is encrypted on the next line.
	return base64.StdEncoding.EncodeToString(box.Seal(nil, nil, plain, nil)), err
}

// digest is made from the refresh token of the settings, which the ledger never holds. A new one starts afresh.
func (s *tokenSource) digest(purpose string) string {
	return connector.IdentityOf("oauth "+purpose, s.TokenURL, s.ClientID, s.RefreshToken)
}

func (s *tokenSource) fetch(ctx context.Context, grant func(context.Context) (*oauth2.Token, error)) error {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, s.client), tokenTimeout)
	defer cancel()
	token, err := grant(ctx)
	if failed, ok := errors.AsType[*oauth2.RetrieveError](err); ok && failed.Response.StatusCode < 500 && failed.Response.StatusCode != http.StatusTooManyRequests {
		return evidence.Errorf(evidence.Denied, cmp.Or(failed.ErrorCode, "oauth"), "the token endpoint refused: %s", strings.Join(strings.Fields(err.Error()), " "))
	} else if err != nil {
		return fmt.Errorf("no access token: %w", err)
	}
	s.learn(token.AccessToken, token.RefreshToken)
	s.current = token
	s.refused.CompareAndSwap(token.AccessToken, "") // A server may give out the same token again.
	return nil
}

// bearer is the source as the reads or the writes use it. They are apart, since a token may be good for reads alone.
type bearer struct {
	source *tokenSource
	// expired means that the latest answer was a first 401.
	expired atomic.Bool
}

func (s *tokenSource) bearer() *bearer { return &bearer{source: s} }

// Authorize takes a 401 for an expiry, unless the request had a token that was got in answer to one.
func (b *bearer) Authorize(ctx context.Context, header http.Header) (answered func(status int) (again bool), err error) {
	afterExpiry := b.expired.Load()
	token, err := b.source.token(ctx)
	header.Set("Authorization", "Bearer "+token)
	return func(status int) bool {
		refused := status == http.StatusUnauthorized
		if refused {
			b.source.refused.Store(token)
		}
		b.expired.Store(refused && !afterExpiry)
		return refused && !afterExpiry
	}, err
}
