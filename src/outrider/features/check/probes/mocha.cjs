// A plugin for mocha, which leaves out the tests that are not wanted.
const only = JSON.parse(require('node:fs').readFileSync(process.env.OUTRIDER_ONLY, 'utf8'))
const wanted = new Set(only.flatMap(test => [test, test.replace(/ \[\d+\]$/, '')])) // or numbered
const wants = test => wanted.has(test.file) || wanted.has(`${test.file}::${test.fullTitle()}`)

function prune(suite) {
  suite.tests = suite.tests.filter(wants)
  suite.suites.forEach(prune)
}

exports.mochaGlobalSetup = function () {
  prune(this.suite)
}
