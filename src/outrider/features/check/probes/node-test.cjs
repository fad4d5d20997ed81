// A reporter for node:test, in the format of outrider_report.py.
const { resolve } = require('node:path')

module.exports = async function* report(events) {
  const names = []
  const errors = new Map()
  for await (const { type, data } of events) {
    if (type === 'test:stderr') {
      const file = resolve(data.file)
      errors.set(file, (errors.get(file) ?? '') + data.message)
    }
    if (type === 'test:start') names.splice(data.nesting, Infinity, data.name)
    if (type !== 'test:pass' && type !== 'test:fail') continue
    const error = data.details?.error
    const around = data.details?.type === 'suite' || error?.failureType === 'subtestsFailed'
    if (around && (!error || error.failureType === 'subtestsFailed') && !data.skip) continue
    const file = (data.file ?? data.name).replace(/^file:\/\//, '')
    const whole = resolve(data.name) === file
    if (whole && errors.get(file)?.includes('outrider: not wanted')) continue // see preload.cjs
    const name = whole ? '' : [...names.slice(0, data.nesting), data.name].join('::')
    const outcome = data.skip || data.todo ? 'skipped' : error ? 'failed' : 'passed'
    const said = (whole && errors.get(file)) || (error?.cause?.stack ?? error?.message)
    const where = error && !whole && data.line ? `${file}:${data.line}\n` : ''
    const detail = `${where}${said ?? ''}`.slice(0, 4000)
    yield `${JSON.stringify({ file, name, outcome, detail })}\n`
  }
  yield '{"end":true}\n'
}
