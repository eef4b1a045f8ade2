# Publishes perfsite's report on GitHub Pages, checks pull requests against it, and attaches it to
# releases. Edit the two lines marked EDIT, and choose Settings > Pages > Source: GitHub Actions.
#
# A Pages site is public even if the repository is private, and the report holds source code.
# To leave that out, add --no-source to `perfsite build` below.
name: perfsite

on:
  push:
    branches: [main, master]
  pull_request:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  report:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v5

      - name: Install perfsite
        run: cargo install --locked --git https://example.org/perfsite.git # EDIT: where perfsite comes from

      - name: Build with records
        run: cmake -B build -DCMAKE_BUILD_TYPE=Release && perfsite collect -- cmake --build build -j "$(nproc)" # EDIT: your build, after `perfsite collect --`

      - id: pages
        if: github.event_name != 'release'
        uses: actions/configure-pages@v6

      - name: Fetch the main branch's report
        if: github.event_name != 'release'
        env:
          SITE: ${{ steps.pages.outputs.base_url }}
        run: |
          status=$(curl --silent --show-error --location --retry 3 --write-out '%{http_code}' \
            --output "$RUNNER_TEMP/baseline" "$SITE/baseline.perfsite")
          case $status in
            200) echo "BASELINE=$RUNNER_TEMP/baseline" >> "$GITHUB_ENV" ;;
            404) echo "No report is published yet, so there is nothing to compare with." ;;
            *) echo "Fetching $SITE/baseline.perfsite gave status $status." && exit 1 ;;
          esac

      - name: Fetch the last release's report
        if: github.event_name == 'release'
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ github.event.release.tag_name }}
        run: |
          last=$(gh release list --exclude-drafts --json tagName --jq 'map(.tagName) - [env.TAG] | .[0] // empty')
          if [ -n "$last" ] && gh release download "$last" --pattern perfsite-report.zip --output "$RUNNER_TEMP/baseline"; then
            echo "BASELINE=$RUNNER_TEMP/baseline" >> "$GITHUB_ENV"
          fi

      - name: Write the report
        run: perfsite build --out "$RUNNER_TEMP/site" --zip "$RUNNER_TEMP/perfsite-report.zip" ${BASELINE:+--baseline "$BASELINE"}

      - uses: actions/upload-artifact@v5
        if: github.event_name != 'push'
        with:
          name: perfsite-report
          path: ${{ runner.temp }}/perfsite-report.zip

      - uses: actions/upload-pages-artifact@v5
        if: github.event_name == 'push'
        with:
          path: ${{ runner.temp }}/site

      - name: Check the pull request
        if: github.event_name == 'pull_request'
        run: |
          status=0
          perfsite check --format markdown --out "$RUNNER_TEMP/check.md" ${BASELINE:+--baseline "$BASELINE"} || status=$?
          tee -a "$GITHUB_STEP_SUMMARY" < "$RUNNER_TEMP/check.md"
          exit "$status"

  deploy:
    if: github.event_name == 'push'
    needs: report
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    concurrency:
      group: pages
      cancel-in-progress: false
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5

  attach:
    if: github.event_name == 'release'
    needs: report
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: perfsite-report
          path: ${{ runner.temp }}

      - name: Attach the report to the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.event.release.tag_name }}
        run: gh release upload "$TAG" "$RUNNER_TEMP/perfsite-report.zip" --clobber
