// Loaded into dsh by test_dsh_contract.py. It adds one operation that reports what dsh has.
import { readFileSync } from 'node:fs'

export const inject = ['loader']

export function apply(ctx) {
  const heard = []
  ctx.on('internal/dispatch', (_mode, name, given) => {
    heard.push(name === 'session/event' ? given[1].type : name)
  }, { global: true })
  const load = async name => ctx.loader.import(name)
  const reach = (start, path) => path.reduce((found, key) => found?.[key], start)

  ctx.get('outrider').operations.probe = async ({ agent: id, members, packages, classes, files }) => {
    const agent = ctx.get('agents').get(id)
    const missing = members.filter(member => {
      const [first, ...rest] = member.split('.')
      return reach(first === 'agent' ? agent : ctx.get(first), rest) === undefined
    })
    for (const name of packages) await load(name).catch(error => missing.push(`${name}: ${error}`))
    for (const [name, methods] of Object.entries(classes)) {
      const exported = Object.values(await load(name).catch(() => ({})))
      const lacks = method => !exported.some(each => each?.prototype && method in each.prototype)
      missing.push(...methods.filter(lacks).map(method => `${name}: ${method}`))
    }
    return { heard, missing, texts: files.map(file => readFileSync(file, 'utf8')) }
  }
}
