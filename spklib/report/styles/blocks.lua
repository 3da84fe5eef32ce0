-- A pandoc filter that wraps the report's blocks in the functions of report.typ, and inserts the table of contents.
local typst_functions = {
  ["figure-block"] = "figure-block",
  caption = "caption",
  heading = "table-heading",
  listing = "listing",
}
local MAX_UNBREAKABLE_ROW_COUNT = 14
-- Every chapter has these sections, so the table of contents omits them.
local unlisted_headings = { Findings = true, Limits = true, Exercises = true, References = true }
local chapter_count = 0

local function wrap_block(function_name, block)
  return { pandoc.RawBlock("typst", "#" .. function_name .. "["), block, pandoc.RawBlock("typst", "]") }
end

function Div(div)
  local function_name = typst_functions[div.classes[1]]
  if function_name then
    return wrap_block(function_name, div)
  end
end

-- Append the page number to an entry of the list of figures or tables.
function Link(link)
  if link.classes[1] == "list-entry" then
    return { link, pandoc.RawInline("typst", "#page-reference(<" .. link.target:sub(2) .. ">)") }
  end
end

-- Keep a short table on one page.
function Table(element)
  if #element.bodies[1].body <= MAX_UNBREAKABLE_ROW_COUNT then
    return wrap_block("unbreakable", element)
  end
end

function Header(header)
  local title = pandoc.utils.stringify(header)
  if unlisted_headings[title] then
    return pandoc.RawBlock("typst", "#heading(level: 2, outlined: false)[" .. title .. "]")
  end
  if header.level == 1 then
    chapter_count = chapter_count + 1
    if chapter_count == 2 then -- the table of contents follows the overview
      return { pandoc.RawBlock("typst", "#contents"), header }
    end
  end
end
