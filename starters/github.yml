# Measures each push, keeps its history, checks pull requests against it, and keeps each release's
# report. Edit the two lines marked EDIT.
#
# A public repository's report goes to GitHub Pages: choose Settings > Pages > Source: GitHub Actions.
#
# Any other repository's report is an artifact of the run, for those who can read the repository.
# To put it on Pages too, set the repository variable PERFSITE_PUBLISH to true. That site is public,
# and holds your source code. To leave only the names, add --no-source to `perfsite build` below.
name: perfsite

on:
  push:
    branches: [main, master]
    # A release may be immutable once it is published, so the tag starts the work.
    tags: ["v*", "[0-9]*"]
  # The history is that of the default branch, so only a request to change that can be compared with it.
  pull_request:
    branches: [main, master]
  workflow_dispatch:

permissions:
  contents: read

env:
  # The archive of a release, with its checksum from that release's SHA256SUMS. The address of a git
  # repository works too, but takes minutes to compile. Any change to this file installs perfsite again.
  PERFSITE_FROM: https://example.org/perfsite-linux-x86_64.tar.gz#sha256=CHECKSUM # EDIT: where perfsite comes from
  DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
  TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}

jobs:
  # This job runs the project's code, so it may only read.
  report:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7

      - id: cache
        uses: actions/cache/restore@v5
        with:
          path: ~/.cargo/bin/perfsite
          key: perfsite-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('.github/workflows/perfsite.yml') }}

      - name: Install perfsite
        if: steps.cache.outputs.cache-hit != 'true'
        run: &install |
          case $PERFSITE_FROM in
            *.tar.gz*)
              curl --fail --silent --show-error --location --output "$RUNNER_TEMP/perfsite.tar.gz" "${PERFSITE_FROM%#*}"
              echo "${PERFSITE_FROM##*#sha256=}  $RUNNER_TEMP/perfsite.tar.gz" | sha256sum --check
              mkdir -p ~/.cargo/bin && tar -xzf "$RUNNER_TEMP/perfsite.tar.gz" -C ~/.cargo/bin perfsite ;;
            *) cargo install --locked --git "$PERFSITE_FROM" ;;
          esac

      # Before any of the project's code runs, since the job that may write uses this copy too.
      - uses: actions/cache/save@v5
        if: steps.cache.outputs.cache-hit != 'true'
        with:
          path: ~/.cargo/bin/perfsite
          key: ${{ steps.cache.outputs.cache-primary-key }}

      - name: Install the profilers
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq valgrind
          # valgrind's counts are what a check judges by. perf only adds where the time goes.
          { sudo apt-get install -y -qq "linux-tools-$(uname -r)" && sudo sysctl -qw kernel.perf_event_paranoid=2; } ||
            echo "::notice::perf could not be set up, so the report has counts and no samples."

      # If there is nothing to run here, as for GPU code, use `perfsite collect -- YOUR BUILD` instead.
      - name: Build and measure
        run: &measure cmake -B build -DCMAKE_BUILD_TYPE=Release && perfsite run --quiet --out "$RUNNER_TEMP/site" --build "cmake --build build -j $(nproc)" -- build/app # EDIT: your build, and a workload of about a second

      - name: Fetch the history
        if: github.ref_type == 'branch'
        run: |
          bash perfsite-history.sh fetch "$RUNNER_TEMP/history"
          if [ -f "$RUNNER_TEMP/history/baseline.perfsite" ]; then
            echo "BASELINE=$RUNNER_TEMP/history/baseline.perfsite" >> "$GITHUB_ENV"
          else
            note="There is nothing to compare with, since there is no branch perfsite-history. A push to $DEFAULT_BRANCH starts a new history there."
            echo "::warning::$note"
            echo "$note" >> "$GITHUB_STEP_SUMMARY"
          fi

      # The history would blame this request for lacking what the default branch has gained since.
      # If the base does not build, the job fails.
      - id: base
        name: Check out the request's base, if the default branch has moved on
        if: github.event_name == 'pull_request'
        run: |
          start=$(bash perfsite-history.sh fork-point)
          if [ -n "$start" ]; then
            git worktree add --quiet --detach "$RUNNER_TEMP/base" "$start"
            [ -z "$(git submodule foreach echo)" ] || git -C "$RUNNER_TEMP/base" submodule update --init --recursive
            echo "moved=true" >> "$GITHUB_OUTPUT"
          fi

      - name: Build and measure that base
        if: steps.base.outputs.moved == 'true'
        working-directory: ${{ runner.temp }}/base
        run: *measure

      - name: Compare with that base
        if: steps.base.outputs.moved == 'true'
        working-directory: ${{ runner.temp }}/base
        run: |
          perfsite build --quiet --out "$RUNNER_TEMP/base-site"
          echo "BASELINE=$RUNNER_TEMP/base-site" >> "$GITHUB_ENV"

      - name: Fetch the releases, for the site
        if: github.ref_type == 'branch' && github.ref_name == github.event.repository.default_branch && (github.event.repository.visibility == 'public' || vars.PERFSITE_PUBLISH == 'true')
        run: |
          bash perfsite-history.sh fetch-releases "$RUNNER_TEMP/releases"
          echo "RELEASES=$RUNNER_TEMP/releases" >> "$GITHUB_ENV"

      - name: Fetch the last release, to compare with
        if: github.ref_type == 'tag'
        run: |
          bash perfsite-history.sh fetch-releases "$RUNNER_TEMP/releases"
          last=$(bash perfsite-history.sh last-release "$RUNNER_TEMP/releases" "$TAG")
          echo "BASELINE=$last" >> "$GITHUB_ENV"
          [ -n "$last" ] || echo "No earlier release has a report, so this one shows no changes." | tee -a "$GITHUB_STEP_SUMMARY"

      - name: Write the report
        run: |
          perfsite build --out "$RUNNER_TEMP/site" --zip "$RUNNER_TEMP/perfsite-report.zip" \
            --repository-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            ${BASELINE:+--baseline "$BASELINE"} ${RELEASES:+--releases "$RELEASES"} ${TAG:+--label "$TAG"}

      - uses: actions/upload-artifact@v7
        if: github.event_name == 'pull_request' || github.ref_type == 'tag' || github.event.repository.visibility != 'public'
        with:
          name: perfsite-report
          path: ${{ runner.temp }}/perfsite-report.zip
          overwrite: true

      - uses: actions/upload-artifact@v7
        if: github.event_name != 'pull_request'
        with:
          name: perfsite-baseline
          path: ${{ runner.temp }}/site/baseline.perfsite
          if-no-files-found: error
          overwrite: true

      - name: Say where the report is
        if: github.event_name == 'pull_request' || github.event.repository.visibility != 'public'
        run: echo "The report is this run's artifact perfsite-report. Unpack it and open index.html." >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-pages-artifact@v5
        if: github.ref_type == 'branch' && github.ref_name == github.event.repository.default_branch && (github.event.repository.visibility == 'public' || vars.PERFSITE_PUBLISH == 'true')
        with:
          path: ${{ runner.temp }}/site

      # Annotations need no token, so a fork's pull request gets them too.
      - name: Check the pull request
        if: github.event_name == 'pull_request'
        run: |
          perfsite check --format markdown ${BASELINE:+--baseline "$BASELINE"} >> "$GITHUB_STEP_SUMMARY" || true
          perfsite check --format github ${BASELINE:+--baseline "$BASELINE"}

  # Only those who can read the repository can see its branches, or download a release's files.
  record:
    if: github.ref_type == 'tag' || github.ref_name == github.event.repository.default_branch
    needs: report
    runs-on: ubuntu-latest
    permissions:
      contents: write
      actions: write # To start the run that brings Pages up to date.
    outputs:
      order: ${{ steps.history.outputs.order }}
    steps:
      - uses: actions/checkout@v7

      - id: cache
        uses: actions/cache/restore@v5
        with:
          path: ~/.cargo/bin/perfsite
          key: perfsite-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('.github/workflows/perfsite.yml') }}

      - name: Install perfsite
        if: steps.cache.outputs.cache-hit != 'true'
        run: *install

      - uses: actions/download-artifact@v8
        with:
          name: perfsite-baseline
          path: ${{ runner.temp }}

      - id: history
        name: Add this build to the history
        run: |
          order=$(bash perfsite-history.sh record "$RUNNER_TEMP/baseline.perfsite" "$TAG")
          echo "order=$order" >> "$GITHUB_OUTPUT"

      - uses: actions/download-artifact@v8
        if: github.ref_type == 'tag'
        with:
          name: perfsite-report
          path: ${{ runner.temp }}

      - name: Keep the release's report
        if: github.ref_type == 'tag'
        run: |
          unzip -q "$RUNNER_TEMP/perfsite-report.zip" -d "$RUNNER_TEMP/release"
          bash perfsite-history.sh keep-release "$RUNNER_TEMP/release" "$TAG"

      - name: Attach the report to the release, or to a new draft
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          zip=$RUNNER_TEMP/perfsite-report.zip
          case $(gh release view "$TAG" --json isImmutable --jq .isImmutable 2>&1) in
            true) echo "::warning::$TAG is published and immutable, so its report is only an artifact of this run. Next time push the tag, and then publish the draft." ;;
            *"release not found"*) gh release create "$TAG" "$zip" --draft --verify-tag --generate-notes ;;
            *) gh release upload "$TAG" "$zip" --clobber ;;
          esac

      # Only the default branch may deploy, unless the repository's settings were changed.
      - name: Publish the site again, with a release or an entry that it lacks
        if: github.event_name == 'push' && (github.ref_type == 'tag' || steps.history.outputs.order != 'newest') && (github.event.repository.visibility == 'public' || vars.PERFSITE_PUBLISH == 'true')
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh workflow run perfsite.yml --ref "$DEFAULT_BRANCH"

  deploy:
    # Do not ask for `private == false`, which also holds when the event does not say.
    if: github.ref_type == 'branch' && needs.record.outputs.order != 'overtaken' && (github.event.repository.visibility == 'public' || vars.PERFSITE_PUBLISH == 'true')
    needs: record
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
