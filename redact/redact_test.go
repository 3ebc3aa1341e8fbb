package redact

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// secretMarkup marks the expected secrets in a test case.
var secretMarkup = regexp.MustCompile(`(?s)«(.*?)»`)

func parseCase(text string) (input, expected string) {
	return secretMarkup.ReplaceAllString(text, "$1"), secretMarkup.ReplaceAllString(text, Placeholder)
}

func TestText(t *testing.T) {
	for _, text := range []string{
		`echo KEY=«abc» >.env`, `API_KEY=«abc» PGPASSWORD=«a\ b» make; ls`, `export GITHUB_TOKEN_2='«a b»' X=1`,
		`echo "SECRET_KEY_BASE=«a b&c»" >>.env`, `DB_PASS="«a\"b»" run`, `TOKEN=«$ecr3t»`,
		`bash -c "TOKEN=«abc» make all"`, `bash -c "TOKEN=\"«a b»\" make"`,
		`eval 'PASSWORD='"'"'«a b»'"'"' make'`,
		`printf 'A=1\nAPI_KEY=«abc»' >.env`, "cat >.env <<EOF\nA=1\nMYSQL_PWD=«abc»\npassword: «def»\nEOF",
		`tool --password «abc» --api-key=«def» --token '«g h»' -v`, `api_key = "«abc»"`,
		`curl -d '{"clientSecret": "«abc»", "user": "me"}'`, `curl -d "{\"password\":\"«abc»\"}"`,
		`curl -H "Authorization: «Basic abc==»" -H 'X-Api-Key: «def»' -u me:«ghi» https://example.com`,
		`curl -H 'Cookie: «a=1; b=2»' 'https://example.com/?access_token=«abc»&page=2'`,
		`psql postgres://me:«p@ss»@db:5432/shop redis://:«a/b»@cache`,
		`git clone https://«0123456789abcdef»@example.com/a`,
		`mysql -u root -p«abc» shop && mkdir -p out`, `sshpass -p «abc» ssh -p 22 host`,
		`docker login -u me -p «abc»`,
		`aws configure set aws_secret_access_key «abc»`, `npm config set //example.com/:_authToken=«abc»`,
		`use «ghp_` + strings.Repeat("a1", 18) + `», or «sk-ant-` + strings.Repeat("b2", 18) + `» please`,
		"-----BEGIN RSA PRIVATE" + " KEY-----«\nabc\n»-----END RSA PRIVATE KEY-----",
		`my password is «hunter2» and the API key is: "«a b 123»"`, `set the db password to «s3cr3t!» please`,

		`the token is expired, add a key to config.json, and the password is 8 bytes long`,
		`rm -rf key secrets/token.txt sk-learn-tutorial-notes`, `PWD=/tmp MONKEY=1 AUTHOR=me KEY= make`,
		`KEY="" rm "a"`,
		`tool --token-file t --password-stdin x --max-tokens 5 --no-auth y --password --force`,
		`TOKEN=$TOKEN KEY="${API_KEY}" SECRET=$(cat s) run`, `docker run -u 1:1 -p 80:80 image`, `if token == other`,
		`git clone ssh://git@example.com:22/a http://localhost:4873/@scope/name`, `npm_config_store_directory=/a npm i`,
	} {
		input, expected := parseCase(text)
		if actual := Text(input); actual != expected {
			t.Errorf("Text(%q) = %q, expected %q", input, actual, expected)
		}
	}
}

func TestArgs(t *testing.T) {
	for _, text := range []string{
		`env|PASSWORD=«a b;c»|make`, `tool|--token|«a "b»|file`, `tool|--password=«a b»|file`,
		`tool|--password|--force`,
		`bash|-lc|KEY=«abc» make all|name`, `curl|-H|Authorization: «Bearer abc»|-u|me:«a b»|url`,
		`sh|-c|KEY="«unclosed»|next`,
	} {
		input, expected := parseCase(text)
		if actual := Args(strings.Split(input, "|")); !slices.Equal(actual, strings.Split(expected, "|")) {
			t.Errorf("Args(%q) = %q, expected %q", input, actual, expected)
		}
	}
}

func TestArgsKeepsArgumentCount(t *testing.T) {
	fragment := rapid.SampledFrom([]string{
		"KEY", "--token", "Cookie", "Bearer", "curl", "mysql", "set", "-u", "-p", "-c", "http://", "-----BEGIN",
		" PRIVATE KEY",
		"=", ":", "@", "/", " ", `"`, "'", `\`, "$", ";", "value", "\xff",
	})
	argument := rapid.Map(rapid.SliceOf(fragment), func(parts []string) string { return strings.Join(parts, "") })
	for seed := range 5000 {
		args := rapid.SliceOf(argument).Example(seed)
		if actual := Args(args); len(actual) != len(args) {
			t.Fatalf("Args(%q) = %q, expected %d arguments", args, actual, len(args))
		}
	}
}
