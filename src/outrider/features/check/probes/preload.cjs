// Node loads this at start-up. If the program is a test runner, it gets the options for a report.
const { readFileSync, realpathSync, rmSync, writeFileSync } = require('node:fs')
const { argv, env } = process

// For each runner: its program, the options that it loses and gains, and how it is given a file.
const RUNNERS = [
  {
    program: /\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/,
    format: 'jest',
    drop: /^(--watch(All)?(=.*)?|-b|--bail(=.*)?|--json|--outputFile=.*)$/,
    add: '--json --outputFile=REPORT --watchAll=false --bail=0 --passWithNoTests=true',
    name: file => file.replace(/[^\w/-]/g, '\\$&'),
  },
  {
    program: /\/vitest\/vitest\.mjs$/,
    format: 'jest',
    drop: /^(-w|--watch(=.*)?|watch|dev|--run|--passWithNoTests)$/,
    add: '--run --passWithNoTests --reporter=default --reporter=json --outputFile.json=REPORT',
    name: file => file,
  },
  {
    program: /\/mocha\/bin\/_?mocha(\.[cm]?js)?$/,
    format: 'mocha',
    drop: /^(-w|--watch|-b|--bail)$/,
    add: '--reporter=json --reporter-option=output=REPORT --no-bail',
    narrow: `--require=${__dirname}/mocha.cjs`,
  },
]

function real(file) {
  try {
    return realpathSync(file)
  } catch {
    return ''
  }
}

const fresh = (folder, format) => `${folder}/${process.pid}-${process.hrtime.bigint()}.${format}`

function wantedFiles() {
  const only = env.OUTRIDER_ONLY ? JSON.parse(readFileSync(env.OUTRIDER_ONLY, 'utf8')) : []
  return [...new Set(only.map(test => test.split('::')[0]))]
}

// Before 9.2 it cannot write a report to a file.
function isOldMocha(program) {
  const [major, minor] = require(`${program}/../../package.json`).version.split('.').map(Number)
  return major * 100 + minor < 902
}

// Without its folder or suffix, which differ if it was compiled.
const stem = file => /([^/]+)\.(test|spec)\.\w+$/.exec(file)?.[1]

// tap takes files, unless it was given some among options, where they are hard to tell from values.
function narrowTap(wanted) {
  const given = argv.slice(2).filter(word => word !== 'run')
  const files = wanted.map(file => require('node:path').relative('.', file)).filter(real)
  const kept = given.filter(word => wanted.includes(real(word)))
  if (!files.length) return
  if (given.every(word => word.startsWith('-'))) argv.push(...files)
  else if (kept.length && given.every(word => /\.\w+$/.test(real(word)))) argv.splice(2, Infinity, ...kept)
  env.TAP_ALLOW_INCOMPLETE_COVERAGE = '1'
}

const TAP = /\/(?:(tape)\/bin\/tape|tap\/(?:dist\/esm\/run\.mjs|bin\/run\.js))$/
const tap = env.OUTRIDER_REPORTS && TAP.exec(real(argv[1]))
const runner = env.OUTRIDER_REPORTS && RUNNERS.find(({ program }) => program.test(real(argv[1])))
if (runner?.format === 'mocha' && isOldMocha(real(argv[1]))) {
  const kept = argv.slice(2).filter(word => !runner.drop.test(word))
  delete env.OUTRIDER_REPORTS
  argv.splice(2, Infinity, ...kept, '--reporter', 'tap')
} else if (runner) {
  const report = fresh(env.OUTRIDER_REPORTS, runner.format)
  const only = wantedFiles()
  const files = runner.name ? only.map(runner.name) : only.length ? [runner.narrow] : []
  const kept = argv.slice(2).filter(word => !runner.drop.test(word))
  const added = runner.add.split(' ').map(word => word.replace('REPORT', () => report))
  kept.splice(kept.includes('--') ? kept.indexOf('--') : kept.length, 0, ...added, ...files)
  writeFileSync(report, '')
  delete env.OUTRIDER_REPORTS
  argv.splice(2, Infinity, ...kept)
} else if (tap) {
  writeFileSync(`${env.OUTRIDER_REPORTS}/narrows`, '')
  if (tap[1]) require('./tape.cjs')(real(argv[1]), wantedFiles())
  else narrowTap(wantedFiles())
  delete env.OUTRIDER_REPORTS
} else if (env.OUTRIDER_NODE_TEST && env.NODE_TEST_CONTEXT) {
  const wanted = wantedFiles().map(stem)
  if (wanted.length && wanted.every(Boolean) && !wanted.includes(stem(argv[1]))) {
    console.error('outrider: not wanted')
    process.exit(0)
  }
  // node:test counts a file that calls process.exit(0) as passed. It leaves this empty report.
  const report = fresh(env.OUTRIDER_NODE_TEST, 'lines')
  delete env.OUTRIDER_NODE_TEST
  if (!process.execArgv.includes('--test-force-exit')) writeFileSync(report, '')
  process.on('beforeExit', () => rmSync(report, { force: true }))
  process.on('exit', code => code && rmSync(report, { force: true }))
}
